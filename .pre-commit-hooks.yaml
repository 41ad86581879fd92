- id: runcard-check
  name: runcard check
  description: Run the project's checks, but for those that already have a result for these bytes.
  # pre-commit puts the hook's own environment first on PATH. Left there, it would be the `python` of every check.
  entry: >-
    sh -c 'runcard=$(command -v runcard) && PATH=${PATH#*:} && unset VIRTUAL_ENV && exec "$runcard" check "$@"' --
  args: [--reuse]
  language: python
  stages: [pre-commit, pre-merge-commit, manual]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"

- id: runcard-passed
  name: runcard passed
  description: Refuse a push unless a full PASS was given on exactly the files of the pushed commit.
  # pre-commit names only the branch when a push includes the repository's first commit.
  entry: sh -c 'exec runcard passed --for "${PRE_COMMIT_TO_REF:-${PRE_COMMIT_LOCAL_BRANCH:-HEAD}}"'
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"
