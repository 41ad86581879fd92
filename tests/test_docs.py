"""What the docs say is held to the code."""

import hashlib
import json
import re
import sqlite3

import pytest

from runcard.ledger.core.contract.model import Budget, Check, Condition, Contract, Gate
from runcard.ledger.core.contract.parse import parse_contract
from runcard.ledger.core.events import KINDS
from support.pages import blocks, follow, page
from support.project import FIXTURES, GOOD

ROOT = FIXTURES.parent


@pytest.mark.posix("sh")
def test_the_tutorial_prints_what_it_shows(tmp_path, throwaway_home, monkeypatch):
    (throwaway_home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
    monkeypatch.chdir(ROOT)
    assert follow("tutorial", TMPDIR=str(tmp_path), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1") > 10


def test_the_python_examples_run(project, capsys):
    exec("\n".join(blocks("python", "python")), {})
    assert "Scorecard of run" in capsys.readouterr().out
    assert project.spawn("record", "--json", stdin=blocks("python", "json")[0]).json["added"] == 3


def test_the_service_example_runs(project):
    names = {}
    exec(blocks("services", "python")[0], names)
    assert names["refunds"] == {"A": 89.5, "B": 900}


def test_every_key_of_a_contract_is_documented():
    assert parse_contract(blocks("contracts", "toml")[0].encode(), "").owner == "dana"
    keys = {key for shape in (Contract, Budget, Check, Gate, Condition) for key in shape.__struct_fields__}
    keys -= {"inherited", "inherited_tools"}  # These are stored, and cannot be written.
    assert {key for key in keys if not re.search(rf"`\[*{key}\]*`", page("contracts"))} == set()


@pytest.mark.parametrize("kind", KINDS)
def test_every_event_is_documented_with_what_can_be_erased(kind):
    (row,) = [
        line for line in page("format").splitlines() if line.startswith("| `") and f"`{kind}`" in line.split("|")[1]
    ]
    assert set(KINDS[kind].ERASABLE) <= set(re.findall(r"\w+", row.split("|")[3]))


def test_the_chain_can_be_recomputed_from_its_description(project):
    project.run("check", "--as", 'Zoë "\x01"', "--", GOOD)
    connection = sqlite3.connect(project.database)
    link = hashlib.sha256(
        f"runcard ledger 1 {connection.execute('SELECT id FROM ledger').fetchone()[0]}".encode()
    ).digest()
    columns = re.search(r"header  = \[(.*)\]", page("format"))[1]
    for *header, body, text_digest, stored in connection.execute(
        f"SELECT {columns}, body, text_digest, hash FROM events"
    ):
        encoded = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
        link = hashlib.sha256(link + encoded + hashlib.sha256(body.encode()).digest() + (text_digest or b"")).digest()
        assert link == stored


@pytest.mark.parametrize("path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    assert path.name == "README.md" or f"docs/{path.name}" in (ROOT / "README.md").read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target
        assert linked.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower()
