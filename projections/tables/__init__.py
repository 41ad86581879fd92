"""The SQL views and the search index. They are derived from the log, and can be dropped at any time."""
