"""A trial runs the checks on other files than the workspace's: a revision, a recorded moment, or a mixture.

Four laws hold for every trial:

1. It changes nothing. Its writes are discarded (`overlay`) or refused (`barrier`). Otherwise nothing runs.
2. It tests its own files. Builds run first, old products are taken out, and it reports which files were never read.
3. It reports test by test. A test that was skipped or not collected neither passed nor failed.
4. It is done once. Its result is an event, and it leaves out the test files that do not bear on its question.

Start reading at `engine.py`.
"""
