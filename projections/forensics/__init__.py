"""Who changed what, and why: the origin of a change, a line's history, and the cause that a bisection found."""
