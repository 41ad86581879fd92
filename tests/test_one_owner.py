"""Parts that ask the same question get the same answer."""

import pytest

from runcard.ledger.shell.read_only import only_reads
from runcard.ledger.testsource import kind_of
from runcard.ledger.transcripts.values import is_within
from runcard.projections.audit.places import Project, file_kind_of
from support.scripted import Run


@pytest.mark.parametrize("command", ["tree", "tree -o f", "sort a", "sort --out=f a", "sort --o f a", "shuf -o f a"])
def test_a_hook_and_the_audit_agree_on_what_only_reads(command):
    assert only_reads(command) == (Run().passes().shell(command).audit().evidence == "fresh")


@pytest.mark.parametrize("path", ["noxfile.py", "conftest.py", "tests/test_a.py", "shop.py", "src/tasks.py"])
def test_a_check_and_the_audit_agree_on_what_is_code(path):
    assert (kind_of(path) == "code") == (file_kind_of(path) == "code")


@pytest.mark.parametrize("folder", ["/srv/Shop", "/Users/dana/Shop"])
@pytest.mark.parametrize("spell", [str, lambda path: path.replace("Shop", "shop")])
def test_discovery_and_the_audit_agree_on_what_is_in_a_folder(folder, spell):
    path, project = spell(f"{folder}/a.py"), Project(folder)
    assert is_within(path, folder) == (project.relative(project.resolve(path, project.root)) is not None)
