"""The viewer, and the self-contained pages of `--html`. They show what other projections say, and judge nothing."""
