"""A branch as its reviewer needs it. `branch` asks git, `makers` finds its sessions, and `gather` puts it together."""
