"""Finding files, and getting records out of them, whichever format they hold."""
