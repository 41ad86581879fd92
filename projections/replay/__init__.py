"""Going through a recorded run again: to watch it, to repeat its checks, or to try other rules or a policy on it."""
