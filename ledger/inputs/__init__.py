"""What a check's result depends on beside the workspace's own files: ignored files, packages, programs and variables.

`observing` learns what one execution used, `groups` says what state that is in, and `recorded` keeps it in the log and
tells later whether it still holds.
"""
