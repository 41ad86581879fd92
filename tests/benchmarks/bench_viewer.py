"""The viewer's first screen, of a long run and of a long list, against small ones.

Each visit to a run is the server's first to it. The tables are already projected, as they are once `serve` has started.
"""

import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

from measuring import REPOSITORY, Row, best, ms
from realistic import step

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.events import WORKER, SessionOpened
from runcard.ledger.ids import new_id
from runcard.ledger.store.codec import Draft

sys.path.append(str(REPOSITORY / "tests"))
from support.viewing import NO_BROWSER, chromium, chromium_path

ROUNDS = 7
SMALL = 50  # Steps or runs: enough to fill a screen, so that the two differ only in what is not shown.
# The page is painted, with its state card if it has one.
PAINTED = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelector("#moment") && !document.querySelector("#card")) await frame();
    await frame();
    return document.querySelectorAll("[data-item]").length;
}"""


def sessions(root, number, calls):
    root.mkdir()
    with Ledger.open(workspace=root, durability="normal") as ledger:
        runs = [new_id() for _ in range(number)]
        drafts = []
        for index, run in enumerate(runs):
            opened = SessionOpened(format="claude-code", session=run, cwd="/srv/shop")
            drafts.append(Draft(opened, run, f"run:{run}", occurred_us=(1_780_000_000 + 60 * index) * 10**6))
            drafts += (Draft(step(at), run, None, WORKER) for at in range(2 * calls))
        log_of(ledger).append(drafts)
    return runs


def checked_runs(root, number, calls):
    """Each ends in a valid PASS, so each visit has to scan."""
    root.mkdir()
    (root / "cart.py").write_text("TOTAL = 1\n")
    with Ledger.open(workspace=root, durability="normal") as ledger:
        runs = []
        for _ in range(number):
            run = ledger.run()
            log_of(ledger).append(Draft(step(at), run.id, None, WORKER) for at in range(2 * calls))
            assert run.check(command="true")
            runs.append(run.id)
    return runs


@contextmanager
def served(bench, root):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([bench.runcard, "serve", "--port", "0"], cwd=root, text=True, **pipes) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def visits(open_page, addresses):
    return lambda: open_page(next(addresses))


def measure(bench):
    if not chromium_path():
        print(f"The viewer was not measured: {NO_BROWSER}.", file=sys.stderr)
        return
    visited = 2 * ROUNDS
    long, short, many, few = (bench.folder / name for name in ("long", "short", "many", "few"))
    runs = {long: checked_runs(long, visited, 5000), short: checked_runs(short, visited, SMALL)}
    sessions(many, 10_000, 2)
    sessions(few, SMALL, 2)
    with chromium() as browser:
        page, client = browser.new_page(viewport={"width": 1280, "height": 800}), build_opener(ProxyHandler({}))

        def paint(address):
            page.goto(address)
            assert page.evaluate(PAINTED) >= 30

        def fetch(address):
            assert client.open(address).read().count(b"data-item") >= 30

        for name, roots in (("a run of 5,000 steps", (long, short)), ("a list of 10,000 runs", (many, few))):
            with served(bench, roots[0]) as large, served(bench, roots[1]) as small:
                addresses = [
                    iter([f"{url}runs/{run}" for run in runs[root]] if root in runs else [url] * visited)
                    for url, root in zip((large, small), roots, strict=True)
                ]
                for what, open_page, limit in (("The first screen", paint, 2), ("The HTML alone", fetch, None)):
                    slow, quick = best(*(visits(open_page, each) for each in addresses), rounds=ROUNDS)
                    page.goto("about:blank")
                    yield Row(f"{what} of {name}: over {SMALL}", slow / quick, ms(slow, quick), at_most=limit)
