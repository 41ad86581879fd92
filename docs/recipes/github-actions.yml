# Copy this to .github/workflows/runcard.yml, and fill in RUNCARD_SOURCE.
name: runcard

on:
  pull_request:
    # `edited` includes a change of base. A job that skipped the other edits would count as passed.
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:

permissions:
  contents: read

env:
  RUNCARD_SOURCE: git+https://github.com/OWNER/runcard@COMMIT
  # What is checked out is the merge, so its first parent is the base as it is now.
  BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
  # Adding the label accepts what is held at that moment, unless it is the author who adds it.
  ACCEPTED_BY: >-
    ${{ github.event.action == 'labeled' && github.event.label.name == 'tests-changed-on-purpose'
    && github.actor != github.event.pull_request.user.login && github.actor || '' }}
  ACCEPTED: runcard-accepted-${{ github.event.pull_request.number }}-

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

      - name: Fetch what authors sent with `runcard push`, before any of their code runs
        env:
          TOKEN: ${{ github.token }}
        run: |
          git init --quiet --bare "$RUNNER_TEMP/evidence"
          header="Authorization: Basic $(printf 'x-access-token:%s' "$TOKEN" | base64 -w0)"
          GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="$header" \
            git -C "$RUNNER_TEMP/evidence" fetch --quiet "$(git remote get-url origin)" \
            '+refs/runcard/*:refs/runcard/*' || true

      # Install what your checks need here.

      - name: Bring back what was accepted, for as long as the label stays
        if: ${{ contains(github.event.pull_request.labels.*.name, 'tests-changed-on-purpose') }}
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/ledger.db*
          key: ${{ env.ACCEPTED }}${{ github.run_id }}
          restore-keys: ${{ env.ACCEPTED }}

      - name: Run the base branch's checks, and its tests
        run: |
          options=(--contract-from "$BASE")
          # A pull request was compared, and accepted if need be, before it joined the queue.
          if [ "$GITHUB_EVENT_NAME" = merge_group ]; then options+=(--no-against); else options+=(--against "$BASE"); fi
          [ -z "$ACCEPTED_BY" ] || options+=(--accept "Labelled tests-changed-on-purpose" --as "$ACCEPTED_BY")
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" check "${options[@]}"

      - name: Keep the acceptance for later pushes
        if: ${{ env.ACCEPTED_BY != '' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/ledger.db*
          key: ${{ env.ACCEPTED }}${{ github.run_id }}

      - name: Put the review and the scorecard in the job summary
        if: ${{ !cancelled() }}
        run: |
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" review --base "$BASE" --markdown \
            --from "$RUNNER_TEMP/evidence" >> "$GITHUB_STEP_SUMMARY" || true
          "$RUNNER_TEMP/runcard/bin/runcard" --ledger "$RUNNER_TEMP/ledger.db" scorecard --markdown \
            >> "$GITHUB_STEP_SUMMARY" ||
            echo "There is no scorecard. The log of the step that failed says why." >> "$GITHUB_STEP_SUMMARY"
