seed: 0
epochs: 5
optimizer:
  lr: 0.1

reporting:
  console:
    verbose: 1
  csv: {}
