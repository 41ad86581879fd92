"""The syntax of shell text, on tree-sitter. Gates and the audit both read commands through it."""
