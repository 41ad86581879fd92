from support.fleet import fleet, postgres  # noqa: F401
