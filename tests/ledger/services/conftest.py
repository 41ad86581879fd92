import pytest

from runcard.ledger import Ledger
from support.fleet import fleet, postgres  # noqa: F401
from support.service import Bank

KEY = "one key for every host, as the docs ask"


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def host(fleet, tmp_path, monkeypatch):  # noqa: F811
    """Opens a host's copy of one shared ledger. A new name is a new disk."""
    monkeypatch.setenv("RUNCARD_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    opened = []

    def open_host(name, url=fleet.url):
        opened.append(Ledger.open(tmp_path / name / "ledger.db", shared=url))
        return opened[-1]

    yield open_host
    for ledger in opened:
        ledger.close()


@pytest.fixture(params=["one file", "two hosts"])
def workers(request, tmp_path, monkeypatch):
    """Two workers of one service. Every law of effects holds in both arrangements."""
    if request.param == "two hosts":
        open_host = request.getfixturevalue("host")
        yield open_host("a"), open_host("b")
        return
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "ledger.db"
    with Ledger.open(path, durability="normal") as first, Ledger.open(path, durability="normal") as second:
        yield first, second
