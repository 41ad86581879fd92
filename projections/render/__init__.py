"""One description of a page, and the forms in which it can be shown."""
