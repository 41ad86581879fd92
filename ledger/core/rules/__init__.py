"""The rules, as pure functions. `evolve` folds events into a state; each `decide_*` returns events or refuses."""
