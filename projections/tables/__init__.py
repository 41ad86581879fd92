"""SQL tables of runs, in the ledger's own file. They can be dropped at any time, and no decision rests on them."""
