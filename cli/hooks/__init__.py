"""The hook entry point, and its installation. Nothing on the way to `entry` imports click."""
