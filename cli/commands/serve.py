"""`serve`."""

from __future__ import annotations

import click

from ..context import Context
from ..output import projecting, tell


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    metavar="PORT",
    help="The port to listen on, or 0 for any free one. Default: 8642.",
)
@click.option("--open", "in_browser", is_flag=True, help="Open the viewer in your browser.")
@click.pass_obj
def serve(context: Context, port: int, in_browser: bool) -> None:
    """Look at runs in a browser, on this machine only.

    Example: runcard serve --open
    """
    import threading
    import webbrowser

    from runcard.projections.pages.server import listening, url_of

    def open_browser(url: str) -> None:
        if not webbrowser.open(url):
            tell("No browser was found. Open that address yourself.")

    with listening(context.existing_log, port, projecting, context.workspace) as server:
        click.echo(url_of(server))
        tell(f"Showing {context.log.database.path}. Ctrl-C stops it.")
        if in_browser:  # A browser in the terminal returns only when it is closed.
            threading.Thread(target=open_browser, args=(url_of(server),), daemon=True).start()
        server.serve_forever()
