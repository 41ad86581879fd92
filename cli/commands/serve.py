"""`runcard serve`."""

from contextlib import ExitStack

import click

from .. import options
from ..context import Context
from ..output import projecting, tell

_PORTS = click.IntRange(0, 65535)


@options.command("serve")
@click.option("--port", type=_PORTS, default=8642, metavar="PORT", help="Default: 8642. With 0, any free one is used.")
@click.option("--open", "in_browser", is_flag=True, help="Open the viewer in your browser.")
def serve(context: Context, port: int, in_browser: bool) -> None:
    """Look at runs in a browser, on this machine only.

    Example: runcard serve --open
    """
    import threading

    from runcard.projections.pages.admission import launch_page
    from runcard.projections.pages.app import listening

    with ExitStack() as stack:
        viewer = stack.enter_context(listening(context.existing_log, port, projecting, context.workspace))
        click.echo(viewer.address)
        tell(f"Showing {context.log.database.path} to whoever has that address. Ctrl-C stops it.")
        if in_browser:
            page = stack.enter_context(launch_page(viewer.address))
            # In a thread, since a browser that runs in the terminal returns only when it is closed.
            threading.Thread(target=_open_browser, args=(page,), daemon=True).start()
        viewer.server.serve_forever()


def _open_browser(page: str) -> None:
    import webbrowser

    if not webbrowser.open(page):
        tell("No browser was found. Open that address yourself.")
