"""The entry point. It imports nothing until it knows that it is not a hook, which must start fast."""


def main() -> None:
    from .group import run

    run()
