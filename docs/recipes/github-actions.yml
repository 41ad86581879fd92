# Copy this to .github/workflows/runcard.yml, and fill in RUNCARD_SOURCE.
name: runcard

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:

permissions:
  contents: read

env:
  RUNCARD_SOURCE: git+https://github.com/OWNER/runcard@COMMIT
  # What is checked out is the merge, so its first parent is the base as it is now.
  BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}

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

      - name: Run the base branch's checks, and its tests
        env:
          # Only adding the label accepts, so a later push is held again.
          ACCEPTED_BY: >-
            ${{ github.event.label.name == 'tests-changed-on-purpose'
            && github.actor != github.event.pull_request.user.login && github.actor || '' }}
        run: |
          options=(--contract-from "$BASE")
          # A pull request was compared, and accepted if need be, before it joined the queue.
          [ "$GITHUB_EVENT_NAME" = merge_group ] || options+=(--against "$BASE")
          [ -z "$ACCEPTED_BY" ] || options+=(--accept "Labelled tests-changed-on-purpose" --as "$ACCEPTED_BY")
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" check "${options[@]}"

      - name: Put the review and the scorecard in the job summary
        if: ${{ !cancelled() }}
        run: |
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" review --base "$BASE" --markdown \
            >> "$GITHUB_STEP_SUMMARY" || true
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" scorecard --markdown \
            >> "$GITHUB_STEP_SUMMARY" ||
            echo "There is no scorecard. The log of the step that failed says why." >> "$GITHUB_STEP_SUMMARY"
