# Options for each hook. Settings activate nothing: name hooks with --reporting, or in the config.
reporting_hooks:
  log:
    epochs_only: false
  console:
    verbose: 1
  tensorboard:
    log_dir: runs  # under base_dir
  visdom:
    name: main  # the environment
    server: http://localhost:8097
  xpctl:
    save_model: false
