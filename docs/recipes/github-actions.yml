# Copy this to .github/workflows/runcard.yml, and fill in RUNCARD_SOURCE.
name: runcard

on: pull_request

permissions:
  contents: read

env:
  RUNCARD_SOURCE: git+https://github.com/OWNER/runcard@COMMIT

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # The base commit must be here to be read.
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install runcard, apart from the project's own packages
        run: |
          python -I -m venv "$RUNNER_TEMP/runcard"
          "$RUNNER_TEMP/runcard/bin/pip" install --quiet "$RUNCARD_SOURCE"

      # Install what your checks need here.

      - name: Run the base branch's checks
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" check --contract-from "$BASE"

      - name: Put the scorecard in the job summary
        if: ${{ !cancelled() }}
        run: |
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" scorecard --markdown \
            >> "$GITHUB_STEP_SUMMARY" ||
            echo "There is no scorecard. The log of the step that failed says why." >> "$GITHUB_STEP_SUMMARY"
