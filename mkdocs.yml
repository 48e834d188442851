site_name: ptmc
site_description: Fast environments and honest baselines for cooperative multi-agent reinforcement learning
site_dir: build/manual
use_directory_urls: false  # so that the pages can be opened as files
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - docs/reference.py
exclude_docs: |
  *.py
  __pycache__/
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - index.md
      - tutorial.md
  - How to:
      - training.md
      - networks.md
      - generalist.md
      - studies.md
      - tuning.md
      - reports.md
      - your-task.md
      - your-prior.md
      - your-algorithm.md
      - your-method.md
      - combat-maps.md
      - smac-files.md
      - exchange.md
      - libraries.md
      - starcraft.md
      - football.md
  - Tasks:
      - environments.md
      - predator-prey.md
      - combat.md
      - generated.md
      - pacmen.md
      - variants.md
  - Methods:
      - ptmc.md
      - algorithms.md
  - Measurements:
      - results.md
      - results-networks.md
      - combat-fidelity.md
      - performance.md
  - Reference:
      - reference-commands.md
      - reference-ids.md
      - reference-python.md
      - run-folders.md
      - architecture.md
