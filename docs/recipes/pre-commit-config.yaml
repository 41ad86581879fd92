# Add this to .pre-commit-config.yaml, fill in the URL and the commit, and run `pre-commit install`.
default_install_hook_types: [pre-commit, pre-push]
repos:
  - repo: https://github.com/OWNER/runcard
    rev: COMMIT
    hooks:
      - id: runcard-check
      - id: runcard-passed
