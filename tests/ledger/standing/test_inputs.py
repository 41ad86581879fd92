"""A PASS ends when something that its check used changes, and at no other time."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.trials import PYTEST

pytestmark = pytest.mark.posix("sh")
observed = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files were opened")
BUILD_AND_TEST = """
[[check]]
id = "build"
run = "mkdir -p dist && cp value.txt dist/value.txt"
[[check]]
id = "tests"
run = "grep -q good dist/value.txt"
"""


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write(".gitignore", ".env*\nnode_modules\n.venv\ndist\nlib\n*.log\n*.db\ntmp\n__pycache__\nconftest.py\n")
    project.commit()
    return project


def ran_again(shop, cwd="."):
    return [not result["reused"] for result in shop.run("check", "--json", "--reuse", cwd=cwd).json["results"]]


def environment(root):
    """A virtual environment that borrows pytest, and its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (packages,) = root.glob(".venv/lib/*/site-packages")
    (packages / "tools.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return packages


def install(shop, version):
    shop.write("node_modules/dep/package.json", f'{{"version": "{version}"}}')
    shop.write("node_modules/dep/index.js", "good")


def test_an_edited_env_file_ends_it_and_is_never_stored(shop):
    shop.write(".env", "RATE=lemon-tree\n")
    shop.run("check", "--", "grep -q RATE .env")
    shop.write(".env", "RATE=3\n")
    done = shop.run("passed")
    assert done.code == 1 and ".env changed" in done.out
    shop.write(".env", "RATE=lemon-tree\n")
    assert shop.run("passed").code == 1, "it never revives"
    assert ran_again(shop) == [False] and shop.run("passed").code == 0
    assert b"lemon-tree" not in shop.stored_bytes()


def test_settings_that_appear_end_it(shop):
    shop.run("check", "--", "true")
    shop.write("conftest.py", "")
    assert "conftest.py was added" in shop.run("passed").out


def test_settings_that_change_under_the_check_give_unknown(shop):
    shop.write(".env", "RATE=2\n")
    (result,) = shop.run("check", "--json", "--", "grep -q RATE .env && echo RATE=3 > .env").json["results"]
    assert result["result"] == "unknown" and ".env changed while it ran" in result["actual"]


def test_an_upgraded_python_package_is_named(shop):
    packages = environment(shop.root)
    (packages / "requests-2.31.dist-info").mkdir()
    shop.run("check", "--", ".venv/bin/python", "-c", "pass")
    (packages / "requests-2.31.dist-info").rename(packages / "requests-2.32.dist-info")
    assert "requests 2.31 became 2.32" in shop.run("passed").out


def test_an_edit_inside_an_imported_package_ends_it_behind_any_launcher(shop):
    packages = environment(shop.root)
    (packages / "rates.py").write_text("RATE = 1\n")
    shop.write("run.sh", ".venv/bin/python -c 'import rates'\n")
    shop.run("check", "--", "sh", "run.sh")
    (packages / "rates.py").write_text("RATE = 22\n")
    assert "rates.py changed" in shop.run("passed").out


@observed
def test_an_upgraded_node_package_is_named(shop):
    install(shop, "1.0.0")
    shop.run("check", "--", "grep -q good node_modules/dep/index.js")
    install(shop, "2.0.0")
    assert "dep 1.0.0 became 2.0.0" in shop.run("passed").out


def test_a_failure_is_not_reused_once_packages_are_installed(shop):
    shop.write("package.json", "{}")
    shop.run("check", "--", "grep -qs good node_modules/dep/index.js")
    install(shop, "1.0.0")
    assert ran_again(shop) == [True] and shop.run("passed").code == 0


def test_another_program_ends_it_and_another_shell_only_stops_reuse(shop, tmp_path, monkeypatch):
    for folder in ("old", "new"):
        shop.write(f"../{folder}/tool", "#!/bin/sh\n").chmod(0o755)
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{tmp_path}/old:{path}")
    shop.run("check", "--", "tool")
    monkeypatch.setenv("PATH", f"{tmp_path}/new:{path}")
    assert shop.run("passed").code == 0
    assert ran_again(shop) == [True]
    shop.write("../new/tool", "#!/bin/sh\nexit 1\n")
    assert "new/tool changed" in shop.run("passed").out


def test_tests_left_out_by_a_variable_make_it_partial(shop, monkeypatch):
    shop.write("test_it.py", "def test_good():\n    pass\n\n\ndef test_bad():\n    assert 0\n")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k good")
    done = shop.run("check", "--", *PYTEST)
    assert done.code == 3 and "PYTEST_ADDOPTS left out" in done.out
    monkeypatch.delenv("PYTEST_ADDOPTS")
    assert shop.run("passed").code == 3 and shop.run("check", "--reuse").code == 1


@pytest.mark.parametrize("last", [("--reuse",), ("tests",)])
def test_no_pass_rests_on_the_build_of_other_files(shop, last):
    shop.write("runcard.toml", BUILD_AND_TEST)
    shop.commit()
    shop.write("value.txt", "bad\n")
    assert shop.run("check").code == 1
    shop.write("dist/value.txt", "good\n")  # As a build by hand would, with the change stashed.
    assert shop.run("check", *last).code != 0 and shop.run("passed").code != 0


@observed
def test_another_worktrees_pass_is_reused_only_with_the_same_packages(shop, tmp_path):
    install(shop, "1.0.0")
    shop.write("runcard.toml", "[[check]]\nid = 'tests'\nrun = 'grep -q good node_modules/dep/index.js'\n")
    shop.commit()
    shop.run("check")
    for name, text in (("same", "good"), ("other", "bad")):
        shop.git("worktree", "add", "-q", "--detach", str(tmp_path / name))
        shutil.copytree(shop.root / "node_modules", tmp_path / name / "node_modules")
        (tmp_path / name / "node_modules/dep/index.js").write_text(text)
        assert ran_again(shop, tmp_path / name) == [name == "other"]


@pytest.mark.parametrize("options", [(), ("-p", "xdist", "-n", "1")], ids=["alone", "with workers"])
def test_a_check_that_imports_another_checkouts_code_is_unknown(shop, tmp_path, options):
    shop.write("src/shop.py", "RATE = 1\n")
    shop.write("test_shop.py", "import shop\n\n\ndef test_rate():\n    assert shop.RATE == 1\n")
    shop.commit()
    (environment(shop.root) / "shop.pth").write_text(str(shop.root / "src"))
    shop.git("worktree", "add", "-q", "--detach", str(tmp_path / "other"))
    command = [
        shop.root / ".venv/bin/python",
        *PYTEST[1:],
        *(each.replace("xdist", "xdist.plugin") for each in options),
    ]
    assert shop.run("check", "--", *command).code == 0
    done = shop.run("check", "--", *command, cwd=tmp_path / "other")
    assert done.code == 3 and "another checkout's" in done.out


@observed
def test_a_workspace_link_into_another_checkout_is_unknown(shop):
    shop.write("packages/cart/package.json", "{}")
    shop.write("packages/cart/index.js", "good")
    shop.commit()
    (shop.root / "node_modules").mkdir()
    (shop.root / "node_modules/cart").symlink_to("../packages/cart")
    shop.git("worktree", "add", "-q", "--detach", "tmp/inner")
    done = shop.run("check", "--", "grep -q good ../../node_modules/cart/index.js", cwd="tmp/inner")
    assert done.code == 3 and "another checkout's" in done.out


def test_tests_of_an_older_installed_copy_are_unknown(shop):
    shop.write("pyproject.toml", "")
    shop.write("src/shop.py", "RATE = 1\n")
    shop.write("test_shop.py", "import shop\n\n\ndef test_rate():\n    assert shop.RATE == 1\n")
    shutil.copy(shop.root / "src/shop.py", environment(shop.root))
    assert shop.run("check", "--", ".venv/bin/python", *PYTEST[1:]).code == 0
    shop.write("src/shop.py", "RATE = 2\n")
    assert "an installed copy that differs" in shop.run("check").out


@pytest.mark.parametrize("heading, code", [("", 3), ("# Generated by the installer.\n", 0)])
def test_a_commit_that_lacks_an_ignored_source_has_not_passed(shop, heading, code):
    shop.write("lib/money.py", heading + "RATE = 1\n")
    assert shop.run("check", "--", sys.executable, "-c", "import lib.money").code == 0
    done = shop.run("passed", "--for", "HEAD")
    assert done.code == code and ("lib/money.py" in done.out) == bool(code)


def test_later_inputs_do_not_change_the_past(shop):
    shop.write(".env", "RATE=2\n")
    shop.run("check", "--", "grep -q RATE .env")
    shop.write(".env", "")
    assert (shop.run("passed").code, shop.run("passed", "--for", "HEAD").code) == (1, 0)


@pytest.mark.parametrize(
    "output, result",
    [
        ("app:test: cache hit, replaying logs 0a1b\napp:test: # tests 1\napp:test: # pass 1", "unknown"),
        ("> nx run app:test  [existing outputs match the cache, left as is]", "unknown"),
        (" Tasks:    0 successful, 0 total", "not_measured"),
        ("ruff.........(no files to check)Skipped", "not_measured"),
        ("ruff.........(no files to check)Skipped\nmypy.........Passed", "pass"),
    ],
)
def test_a_replayed_log_and_skipped_hooks_are_no_run(shop, output, result):
    shop.write("tool", f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n").chmod(0o755)
    assert shop.run("check", "--json", "--", "./tool").json["results"][0]["result"] == result


def test_a_failure_in_a_sandbox_outlives_a_clean(shop, tmp_path):
    shop.write("../status", "0")
    shop.run("check", "--", f"exit $(cat {tmp_path}/status)")
    shop.write("../status", "1")
    replicas = shop.root / ".git/runcard"
    replicas.rename(tmp_path / "out of reach")
    replicas.touch()
    shop.run("check")
    replicas.unlink()
    (tmp_path / "out of reach").rename(replicas)
    shop.git("clean", "-fdxq")
    assert shop.run("passed").code == 1


@observed
def test_a_day_of_ordinary_work_ends_no_pass_and_holds_nothing(shop, tmp_path, monkeypatch):
    install(shop, "1.0.0")
    for name in (".env", ".env.production", "dev.db", "server.log", "tmp/pids/server.pid", "dist/app.js"):
        shop.write(name, "good")
    reads = ", ".join(map(repr, (".env", "dev.db", "server.log", "node_modules/dep/index.js")))
    test = f"def test_reads():\n    for name in ({reads}):\n        open(name).read()\n    open('tmp/out', 'w')\n"
    shop.write("test_it.py", test)
    shop.write("runcard.toml", f"[[check]]\nid = 'tests'\nrun = '{sys.executable} -m pytest -q'\n")
    shop.commit()
    shop.git("switch", "-qc", "work")
    shop.write("test_it.py", test + "\n\ndef test_more():\n    assert 1\n")
    writes = "while :; do echo hit >> server.log; echo $$ > dist/app.js; sleep 0.01; done"
    with subprocess.Popen(["sh", "-c", writes], cwd=shop.root) as server:
        try:
            assert shop.run("check").code == 0
            time.sleep(0.05)
        finally:
            server.kill()
    for name in (
        "dev.db",
        "tmp/out",
        ".env.production",
        ".test_it.py.swp",
        "node_modules/.vite/deps/a.js",
        ".DS_Store",
    ):
        shop.write(name, "changed")
    shop.write(".env", "good")  # An editor saves it as it was.
    shutil.rmtree(shop.root / ".pytest_cache")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("NODE_ENV", "development")
    assert shop.run("passed").code == 0
    monkeypatch.delenv("NODE_ENV")
    hook = f"#!/bin/sh\n{sys.executable} -m runcard.cli check --reuse --json > {tmp_path}/hook.json\n"
    shop.write(".git/hooks/pre-commit", hook).chmod(0o755)
    shop.git("commit", "-qam", "Add a test")
    assert '"reused": false' not in (tmp_path / "hook.json").read_text()
    assert shop.run("passed", "--commit", "HEAD").code == 0
    assert {"inputs.changed", "base.compared"}.isdisjoint(each["kind"] for each in shop.run("log", "--json").json)
