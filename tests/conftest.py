import os

import pytest
from hypothesis import HealthCheck, settings

from runcard.ledger import Ledger
from support.project import Clock, Project

if os.name == "nt":
    from support.windows import small_programs, without_git_for_windows  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_CLIENT_VARIABLES = (
    "CLAUDE",
    "CODEX",
    "GEMINI",
    "COPILOT",
    "GITHUB_COPILOT",
    "OPENCODE",
    "QWEN",
    "CURSOR",
    "RUNCARD",
    "GIT_",
    "XDG_",
    "ANTHROPIC",
    "OPENAI",
)


@pytest.fixture(autouse=True)
def throwaway_home(tmp_path_factory, monkeypatch):
    """No test may read the developer's own transcripts or settings."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(_CLIENT_VARIABLES)]:
        if not name.startswith("RUNCARD_TEST_"):
            monkeypatch.delenv(name)
    for name in ("COLUMNS", "NO_COLOR", "FORCE_COLOR", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA") if os.name == "nt" else ("HOME",):
        monkeypatch.setenv(name, str(home))
    return home


def pytest_runtest_setup(item):
    if os.name == "nt" and (mark := item.get_closest_marker("posix")):
        pytest.skip(f"Windows has no {mark.args[0]}")


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path / "shop")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def ledger(project, clock):
    with Ledger.open(workspace=project.root, clock=clock, durability="normal") as opened:
        yield opened
