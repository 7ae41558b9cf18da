# A training config, for examples/digits.py. Reporting reads task, basedir, dataset, description, reporting and
# modules; the rest is the trainer's, and is stored with the run.
task: classify
dataset: digits
description: digits-mlp
basedir: out
reporting: [console]

batchsz: 32
model:
  hidden: 64
train:
  epochs: 8
  eta: 2e-3
  nsteps: 5
