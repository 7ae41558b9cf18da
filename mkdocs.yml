site_name: reporting-hooks
site_description: The reporting layer for training jobs.
site_dir: site
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: /_tools/
hooks: [docs/_tools/source_links.py]
extra_css: [extra.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/

theme:
  name: material
  font: false  # the system's own, so that no page asks another host for anything
  icon:
    logo: material/chart-line
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: table
            docstring_options:
              warn_missing_types: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Introduction: index.md
  - Guides:
      - Report from a loop: guides/getting-started.md
      - Watch your runs: guides/watch.md
      - Use a trainer: guides/trainers.md
      - Come from wandb: guides/from-wandb.md
      - Replace SummaryWriter: reference/summary-writer.md
      - Resume after a kill: guides/resume.md
      - Score checkpoints from another job: guides/attach.md
      - Report images: guides/images.md
      - Be told when a job dies: guides/alerts.md
      - Compare a sweep: guides/compare.md
      - Find why two runs differ: guides/diff.md
      - Train on a cluster: guides/clusters.md
      - Write a hook: guides/write-a-hook.md
      - Write an adapter: guides/write-an-adapter.md
      - Come from mead: guides/from-mead.md
  - Reference:
      - Python API: reference/api.md
      - Configuration: reference/configuration.md
      - Metrics and their values: reference/metrics.md
      - Meters: reference/meters.md
      - Media: reference/media.md
      - Commands for runs: reference/runs.md
      - Dashboard and report: reference/dashboard.md
      - Ranks: reference/ranks.md
      - Object stores: reference/object-stores.md
      - Ray Train and Ray Tune: reference/ray.md
      - Replay: reference/replay.md
      - Importing: reference/importing.md
      - Hook interface: reference/hook-interface.md
      - Companion process: reference/companion.md
      - Guarantees: reference/guarantees.md
      - Secrets: reference/secrets.md
      - Run folder: reference/run-folder.md
  - Built-in hooks:
      - Overview, log and csv: reference/hooks.md
      - Console: reference/console.md
      - TensorBoard: reference/tensorboard.md
      - visdom: reference/visdom.md
      - MLflow: reference/mlflow.md
      - Weights & Biases: reference/wandb.md
      - xpctl: reference/xpctl.md
      - Alerts: reference/alerts.md
      - System metrics and goodput: reference/system.md
  - About:
      - Glossary: glossary.md
      - Performance: performance.md
      - Limits: limits.md
      - Architecture: architecture.md
