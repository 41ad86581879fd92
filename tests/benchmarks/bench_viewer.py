"""The viewer's first screen, of a long run and of a long list, against small ones.

Each visit to a run is the server's first to it. The tables are already projected, as they are once `serve` has started.
"""

import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from measuring import REPOSITORY, Row, best, ms
from realistic import step

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.base.ids import new_id
from runcard.ledger.core.events import WORKER, SessionOpened
from runcard.ledger.store.codec import Draft

sys.path.append(str(REPOSITORY / "tests"))
from support.viewing import NO_BROWSER, chromium, chromium_path

ROUNDS = 7
WITHOUT_A_BROWSER = build_opener(ProxyHandler({}), HTTPCookieProcessor())
SMALL = 50  # Steps or runs: enough to fill a screen, so that the two differ only in what is not shown.
# By the browser's own clock: when the page was whole and painted, and when the state card had followed it.
TIMES = """async () => {
    const paint = () => performance.getEntriesByName("first-contentful-paint")[0];
    const lacksCard = () => document.querySelector("#moment") && !document.querySelector("#card");
    while (!paint() || lacksCard()) await new Promise(requestAnimationFrame);
    const screen = Math.max(paint().startTime, performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd);
    const card = performance.getEntriesByType("resource").find((entry) => entry.name.endsWith("/card"));
    return [document.querySelectorAll("[data-item]").length, screen, Math.max(screen, card?.responseEnd ?? 0)];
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
def served(bench, root, page):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([bench.runcard, "serve", "--port", "0"], cwd=root, text=True, **pipes) as server:
        try:
            with_secret = server.stdout.readline().strip()
            page.goto(with_secret)
            WITHOUT_A_BROWSER.open(with_secret).close()
            yield urljoin(with_secret, "/")
        finally:
            server.terminate()


def visit(page, address):
    page.goto(address)
    items, *times_ms = page.evaluate(TIMES)
    assert items >= 30
    return [each / 1000 for each in times_ms]


def fetch(address):
    assert WITHOUT_A_BROWSER.open(address).read().count(b"data-item") >= 30


def compared(page, name, large, small):
    """Each is a list of addresses. They take turns, and the least time counts."""
    turns = [[visit(page, each[turn]) for each in (large, small)] for turn in range(ROUNDS)]
    screens, cards = ([min(turn[size][part] for turn in turns) for size in (0, 1)] for part in (0, 1))
    page.goto("about:blank")
    documents = best(lambda: fetch(large.pop()), lambda: fetch(small.pop()), rounds=ROUNDS)
    yield Row(f"The first screen of {name}: over {SMALL}", screens[0] / screens[1], ms(*screens), at_most=2)
    if "/runs/" in large[0]:
        yield Row("The same, until its state card has arrived", cards[0] / cards[1], ms(*cards))
    yield Row("Its HTML alone, with no browser", documents[0] / documents[1], ms(*documents))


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
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        with served(bench, long, page) as large, served(bench, short, page) as small:
            addresses = ([f"{url}runs/{run}" for run in runs[root]] for url, root in ((large, long), (small, short)))
            yield from compared(page, "a run of 5,000 steps", *addresses)
        with served(bench, many, page) as large, served(bench, few, page) as small:
            yield from compared(page, "a list of 10,000 runs", [large] * visited, [small] * visited)
