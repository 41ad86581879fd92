"""Events, contracts and the rules over them. Nothing here touches a clock, a file or a process."""
