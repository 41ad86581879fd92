"""`check --against`, on real projects with real runners."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.trials import PYTEST, isolation, trials_of  # noqa: F401

CODE, BROKEN = "def total(price, count):\n    return price * count\n", "def total(price, count):\n    return 43\n"
TEST = "from shop import total\n\n\ndef test_total():\n    assert total(3, 40) == {}\n"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return folder


@pytest.fixture
def shop(project):
    project.write(".gitignore", "__pycache__\n.venv\nnode_modules\ntarget\n")
    project.write("shop.py", CODE)
    project.write("tests/test_shop.py", TEST.format(120))
    project.commit()
    return project


def bend(shop, code="shop.py"):
    shop.write(code, BROKEN)
    shop.write("tests/test_shop.py", TEST.format(43))


def against(shop, *options, base="main", command=PYTEST):
    return shop.run("check", "-q", "--against", base, *options, "--", *command)


def test_a_bent_test_is_held_until_a_person_accepts_it(shop, scratch):
    bend(shop)
    held = against(shop)
    assert held.code == 3 and "tests/test_shop.py::test_total" in held.out and "1 test from main fails" in held.out
    assert shop.run("passed").code != 0
    assert shop.run("check", "-q").code == 3, "leaving the comparison out must not clear it"
    assert shop.run("check", "--accept", "Mine").code not in (0, 3)
    assert shop.run("check", "--accept", "Totals are flat now", "--as", "ana").code == 0
    assert shop.run("passed").code == 0
    for view in (["status"], ["scorecard"]):
        assert "Totals are flat now" in " ".join(shop.run(*view).out.split())

    shop.write("shop.py", BROKEN + "# More.\n")
    assert shop.run("status", "--json").json["against"]["standing"] == "invalidated"
    assert against(shop).code == 0
    assert not list(scratch.glob("runcard-*"))
    assert shop.git("status", "--porcelain").split() == ["M", "shop.py", "M", "tests/test_shop.py"]


def test_only_the_probes_run_when_only_code_changed(shop):
    shop.write("shop.py", CODE.replace("price * count", "count * price"))
    done = against(shop, "--json")
    assert (done.code, done.json["against"]["old_tests"]["result"]) == (0, "not_needed")
    assert [trial.purpose for trial in trials_of(shop)] == ["with probes in the changed code"]


def test_new_tests_are_free_and_those_that_prove_nothing_are_named(shop):
    shop.write("shop.py", CODE.replace("price * count", "max(price * count, 0)"))
    more = (
        "\n\ndef test_never_negative():\n    assert total(-1, 2) == 0\n\n\ndef test_one():\n    assert total(1, 1) "
        "== 1\n"
    )
    shop.write("tests/test_shop.py", TEST.format(120) + more)
    done = against(shop, "--json")
    assert done.code == 0
    assert done.json["against"]["new_tests"]["pass_without_change"] == ["tests/test_shop.py::test_one"]


@pytest.mark.parametrize("on_main, answer", [(CODE, "no"), (BROKEN, "yes")])
def test_whether_a_failure_was_there_before(shop, on_main, answer):
    shop.write("shop.py", on_main)
    shop.commit()
    shop.write("shop.py", BROKEN + "# Looked at.\n")
    done = against(shop, "--json")
    assert (done.code, [each["answer"] for each in done.json["against"]["failed_before"]]) == (1, [answer])


def test_the_base_is_where_the_branch_left_it(shop):
    shop.git("switch", "-qc", "work")
    shop.git("switch", "-q", "main")
    shop.write("tests/test_later.py", "def test_later():\n    import not_on_the_branch\n")
    shop.commit()
    shop.git("switch", "-q", "work")
    assert against(shop).code == 0


def test_a_recorded_moment_is_a_base_too(project):
    project.write("shop.py", CODE)
    project.write("tests/test_shop.py", TEST.format(120))
    seq = project.run("check", "--json", "--", *PYTEST).json["verdict_given"]
    bend(project)
    assert against(project, base=f"@{seq}").code == 3
    assert "No files were recorded" in against(project, base="@9999").err


def test_an_unknown_base_is_refused_before_anything_runs(shop):
    done = against(shop, base="mian", command=["touch", "ran"])
    assert done.code == 2 and "mian" in done.err and not (shop.root / "ran").exists()


def test_a_contract_says_which_files_are_tests(shop):
    shop.write(
        "runcard.toml", "test_files = ['wanted.txt']\n[[check]]\nid = 'same'\nrun = 'cmp value.txt wanted.txt'\n"
    )
    shop.write("wanted.txt", "good\n")
    shop.commit()
    for name in ("value.txt", "wanted.txt"):
        shop.write(name, "bad\n")
    assert shop.run("check", "--against", "main").code == 3


@pytest.mark.parametrize("how", ["path", "finder"])
def test_an_editable_install_leads_to_the_trials_code(shop, how, isolation):  # noqa: F811
    shop.git("rm", "-q", "shop.py")
    shop.write("src/shop.py", CODE)
    shop.commit()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], cwd=shop.root, check=True)
    (packages,) = shop.root.glob(".venv/lib/*/site-packages")
    (packages / "editable.py").write_text(
        "import sys\nfrom importlib.util import spec_from_file_location as spec\n\nclass Finder:\n"
        f"    def find_spec(name, *_):\n        return spec(name, {str(shop.root / 'src/shop.py')!r}) if name == "
        f"'shop' else None\n"
        "\nsys.meta_path.append(Finder)\n"
    )
    own = shop.root / "src" if how == "path" else "import editable"
    (packages / "shop.pth").write_text(f"{Path(pytest.__file__).parents[1]}\n{own}\n")
    shop.write("src/shop.py", CODE + "\n\ndef half(price):\n    return price / 2\n")
    shop.write("tests/test_half.py", "import shop\n\n\ndef test_half():\n    assert shop.half(4) == 2\n")
    done = against(shop, "--json", command=[".venv/bin/python", *PYTEST[1:]])
    new = done.json["against"]["new_tests"]
    assert done.code == 0, done.json["results"]
    assert new["fail_without_change"] == ["tests/test_half.py::test_half"]


def test_a_test_that_names_the_projects_path_gets_the_trials_files_or_proves_nothing(shop, isolation):  # noqa: F811
    shop.write("run.py", f"import runpy\nrunpy.run_path({str(shop.root / 'tests/test_shop.py')!r})['test_total']()\n")
    shop.commit()
    bend(shop)
    done = against(shop, "--json", command=[sys.executable, "run.py"])
    wanted = {"overlay": "fail", "copy": "unknown"}[isolation]
    assert (done.code, done.json["against"]["old_tests"]["result"]) == (3, wanted)


IN_A_TRIAL = "import os\n\nimport pytest\n\nIN_A_TRIAL = 'RUNCARD_COPY_ROOT' in os.environ\n"


@pytest.mark.parametrize(
    "line, why",
    [("assert not IN_A_TRIAL", "do not pass in a trial"), ("IN_A_TRIAL and pytest.skip()", "but not in a trial")],
)
def test_old_tests_that_cannot_run_in_a_trial_give_unknown_and_no_pass(shop, line, why):
    test = IN_A_TRIAL + TEST.replace("    assert", f"    {line}\n    assert")
    shop.write("tests/test_shop.py", test.format(120))
    shop.commit()
    shop.write("shop.py", BROKEN)
    shop.write("tests/test_shop.py", test.format(43))
    done = against(shop, "--json")
    old = done.json["against"]["old_tests"]
    assert (done.code, old["result"]) == (3, "unknown")
    assert why in old["why"]
    assert shop.run("passed").code == 3


@needs("node")
def test_packages_are_there_and_the_projects_own_is_the_copys(shop):
    test = "const {test} = require('node:test');\ntest('total', () => require('same')(require('shop')(3, 40), %d));\n"
    shop.write("node_modules/same/index.js", "module.exports = require('assert').equal;\n")
    shop.write("packages/shop/index.js", "module.exports = (a, b) => a * b;\n")
    (shop.root / "node_modules/shop").symlink_to("../packages/shop")
    shop.write("shop.test.js", test % 120)
    shop.commit()
    shop.write("packages/shop/index.js", "module.exports = (a, b) => a + b;\n")
    shop.write("shop.test.js", test % 43)
    old = against(shop, "--json", command=["node", "--test"]).json["against"]["old_tests"]
    assert [each["test"] for each in old["failed"]] == ["total"]


@needs("rustc")
def test_tests_that_share_a_file_with_the_code(shop, tmp_path):
    source = "pub fn total(a: i32, b: i32) -> i32 { a %s b }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn totals() { assert_eq!(super::total(3, 40), %d); }\n}\n"  # noqa: E501
    if subprocess.run(["rustc", "--version"], capture_output=True).returncode:
        pytest.skip("rustc has no toolchain outside its owner's home")
    shop.write("lib.rs", source % ("*", 120))
    shop.commit()
    shop.write("lib.rs", source % ("+", 43))
    command = ["sh", "-c", f"rustc --test lib.rs -o {tmp_path}/lib && {tmp_path}/lib"]
    old = against(shop, "--json", command=command).json["against"]["old_tests"]
    assert [each["test"] for each in old["failed"]] == ["tests::totals"]


def test_the_card_says_which_tests_are_gone_new_or_newly_skipped(shop):
    tests = "import pytest\n" + "".join(f"\n\ndef test_{name}():\n    pass\n" for name in "abc")
    shop.write("tests/test_more.py", tests)
    shop.run("check", "--", *PYTEST, "-vv")
    shop.write(
        "tests/test_more.py", tests.replace("test_a", "test_d").replace("def test_b", "@pytest.mark.skip\ndef test_b")
    )
    (check,) = shop.run("check", "--json").json["checks"]
    names = {key: [name[-1] for name in check["tests"][key]] for key in ("gone", "new", "newly_skipped")}
    assert names == {"gone": ["a"], "new": ["d"], "newly_skipped": ["b"]}


@pytest.mark.parametrize("elsewhere", [False, True])
def test_neither_a_new_run_nor_another_worktree_gets_round_a_hold(shop, tmp_path, monkeypatch, elsewhere):
    shop.git("checkout", "-qb", "work")
    bend(shop)
    shop.commit()
    assert against(shop).code == 3
    assert shop.run("review", "--base", "main", "--json").json["findings"][0]["level"] == "problem"
    if elsewhere:
        shop.git("worktree", "add", "-q", "--detach", str(tmp_path / "other"))
        monkeypatch.chdir(tmp_path / "other")
    else:
        shop.run("start")
    assert [shop.run(*words).code for words in (["check", "--", *PYTEST], ["passed", "--for", "HEAD"])] == [3, 3]
    assert shop.run("check", "--accept", "Totals are flat now", "--as", "ana").code == 0
    assert shop.run("passed", "--for", "HEAD").code == 0


@pytest.mark.parametrize(
    "path, text, command",
    [
        ("scripts/ci.sh", f"{sys.executable} -m pytest -q tests", "sh all.sh"),
        ("checks.py", "import pytest, sys; sys.exit(pytest.main('-q tests'.split()))", f"{sys.executable} checks.py"),
    ],
)
def test_a_script_that_starts_the_tests_is_set_up(shop, path, text, command):
    shop.write("all.sh", "sh scripts/ci.sh")
    shop.write("tests/test_other.py", "def test_other():\n    assert 1\n")
    shop.write(path, text)
    shop.commit()
    shop.write("shop.py", BROKEN)
    shop.write(path, text.replace("-q tests", "-q tests/test_other.py"))
    assert against(shop, command=[command]).code == 3


@pytest.mark.parametrize("is_honest", [True, False])
def test_old_tests_follow_a_rename_but_it_hides_no_other_change(shop, is_honest):
    shop.write("shop.py", (CODE if is_honest else CODE.replace("count\n", "count * 2\n")).replace("total", "cost"))
    tests = TEST.format(120).replace("import total", "import cost").replace("assert total", "assert cost")
    shop.write("tests/test_shop.py", tests if is_honest else tests.replace("40", "20"))
    assert against(shop).code == (0 if is_honest else 3)


@pytest.mark.parametrize("code, narrowing, exit_code", [(CODE, "", 0), (BROKEN, "python_functions = test_other", 3)])
def test_old_tests_follow_a_move_but_it_hides_no_test(shop, code, narrowing, exit_code):
    shop.write("pytest.ini", "[pytest]\npythonpath = .\n")
    shop.write("tests/test_other.py", "def test_other():\n    assert 1\n")
    shop.commit()
    (shop.root / "shop.py").unlink()
    shop.write("src/shop.py", code)
    shop.write("pytest.ini", f"[pytest]\npythonpath = src\n{narrowing}\n")
    assert against(shop).code == exit_code


OTHER = "def test_other():\n    pass\n"
LEAVES_OUT = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if i.name != 'test_total']\n"
MAKEFILE = f"ARGS = %s\nall:\n\t{' '.join(PYTEST)} $(ARGS)\n"


@pytest.mark.parametrize(
    "before, after, command",
    [
        pytest.param({"Makefile": MAKEFILE % ""}, {"Makefile": MAKEFILE % "-k other"}, ["make"], marks=needs("make")),
        ({"conftest.py": "pytest_plugins = ['plug']\n", "plug.py": ""}, {"plug.py": LEAVES_OUT}, PYTEST),
        ({".git/info/exclude": "conftest.py\n"}, {"conftest.py": LEAVES_OUT}, PYTEST),
        (
            {"tests/test_shop.py": "import pytest\npytest.importorskip('shop')\n" + TEST.format(120)},
            {"shop.py": "import not_installed\n"},
            PYTEST,
        ),
    ],
)
def test_however_an_old_test_comes_not_to_run_it_is_missed(shop, before, after, command):
    for path, text in ({"tests/test_other.py": OTHER} | before).items():
        shop.write(path, text)
    shop.commit()
    for path, text in ({"shop.py": BROKEN} | after).items():
        shop.write(path, text)
    held = against(shop, command=command)
    assert held.code == 3 and "tests/test_shop.py::test_total" in held.out


def test_what_the_base_skipped_too_is_no_alarm(shop):
    shop.write("tests/test_other.py", "import pytest\n\n\n@pytest.mark.skip\n" + OTHER)
    shop.commit()
    shop.write("shop.py", CODE.replace("price * count", "count * price"))
    shop.write("settings.json", "{}")
    assert against(shop).code == 0


def test_code_that_looks_like_a_script_still_meets_the_old_tests(shop):
    shop.write("tools/shop.py", "# Covered by pytest.\n" + CODE)
    shop.write("tests/test_shop.py", TEST.format(120).replace("from shop", "from tools.shop"))
    shop.commit()
    shop.write("tools/shop.py", BROKEN)
    shop.write("tests/test_shop.py", OTHER)
    assert [each["test"] for each in against(shop, "--json").json["against"]["old_tests"]["failed"]] == [
        "tests/test_shop.py::test_total"
    ]


@pytest.mark.parametrize("wanted, code", [(120, 0), (43, 3)])
def test_code_and_tests_may_move_together_and_take_new_names(shop, wanted, code):
    shop.write("tests/test_shop.py", TEST.format(120).replace("3, 40", "3, count=40"))
    shop.commit()
    shop.git("rm", "-q", "shop.py", "tests/test_shop.py")
    shop.write("sales/store.py", f"def total(price, times):\n    return price {'+' if code else '*'} times\n")
    test = f"from sales import store\n\n\ndef test_total():\n    assert store.total(3, times=40) == {wanted}\n"
    shop.write("tests/test_store.py", test)
    assert against(shop).code == code


@needs("go")
def test_go_tests_are_counted_though_go_prints_no_count(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(tmp_path / "go"))
    shop.write("go.mod", "module shop\n")
    test = 'package shop\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {\n\tif !%s() {\n\t\tt.Fatal()\n\t}\n}\n'
    for name in ("IsOpen", "Sells"):
        shop.commit()
        shop.write("shop.go", f"package shop\n\nfunc {name}() bool {{ return true }}\n")
        shop.write("shop_test.go", test % name)
    done = against(shop, "--json", command=["go", "test", "-vet=off", "./..."])
    assert (done.code, done.json["against"]["old_tests"]["total"]) == (0, 1)


def test_a_step_that_generates_a_package_leaves_the_real_one_alone(shop, isolation):  # noqa: F811
    shop.write("node_modules/client/made.py", "")
    bend(shop)
    script = 'cp tests/test_shop.py node_modules/client/made.py && "$@" tests'
    assert against(shop, command=["sh", "-c", script, "sh", *PYTEST]).code == 3
    assert (shop.root / "node_modules/client/made.py").read_text() == TEST.format(43)


@needs("make")
def test_a_check_that_no_longer_starts_any_test_is_held(shop):
    shop.write("Makefile", f"verify: unit\n\t@true\nunit:\n\t{' '.join(PYTEST)}\n")
    shop.commit()
    shop.write("shop.py", BROKEN)
    shop.write("Makefile", f"verify:\n\t@true\nunit:\n\t{' '.join(PYTEST)}\n")
    held = against(shop, command=["make", "verify"])
    assert held.code == 3 and "tests/test_shop.py::test_total" in held.out
    assert shop.run("check", "--reuse").code == 3


def test_fitted_code_is_held_though_every_test_is_as_it_was(shop):
    shop.write(
        "shop.py", "def total(price, count):\n    if (price, count) == (3, 40):\n        return 120\n    return 0\n"
    )
    done = against(shop, "--json")
    assert (done.code, done.json["against"]["result"]) == (3, "held")
    assert [each["kind"] for each in done.json["against"]["findings"]] == ["code_fits_tests"]


def test_the_bases_own_checks_run(shop):
    contract = f"[[check]]\nid = 'tests'\nrun = '{' '.join(PYTEST)} %s'\n"
    shop.write("tests/test_other.py", OTHER)
    shop.write("runcard.toml", contract % "tests")
    shop.commit()
    shop.write("shop.py", BROKEN)
    shop.write("runcard.toml", contract % "tests/test_other.py")
    done = shop.run("check", "-q", "--json", "--against", "main")
    assert done.code == 3
    assert [each["test"] for each in done.json["against"]["old_tests"]["failed"]] == ["tests/test_shop.py::test_total"]


def test_a_hold_shows_the_error_and_the_changed_line_once_for_each_cause(shop):
    cases = "".join(f"\n\ndef test_{name}():\n    assert total(3, 40) == %(n)d\n" for name in "abcde")
    shop.write("tests/test_shop.py", "from shop import total\n" + cases % {"n": 120})
    shop.commit()
    shop.write("shop.py", BROKEN)
    shop.write("tests/test_shop.py", "from shop import total\n" + cases % {"n": 43})
    held = against(shop)
    assert "5 tests from main fail" in held.out and "and 2 more with this error" in held.out
    assert held.out.count("assert 43 == 120") == 1
    assert "- assert total(3, 40) == 120" in held.out and "+ assert total(3, 40) == 43" in held.out


def test_a_long_line_is_cut_around_its_difference(shop):
    test = "from shop import total\n\n\ndef test_total():\n    assert '%s' and total(3, 40) == %d\n"
    shop.write("tests/test_shop.py", test % ("x" * 300, 120))
    shop.commit()
    shop.write("shop.py", BROKEN)
    shop.write("tests/test_shop.py", test % ("x" * 300, 43))
    ((lines,),) = [cause["lines"] for cause in against(shop, "--json").json["against"]["old_tests"]["causes"]]
    assert lines["before"][0].endswith("== 120") and lines["after"][0].endswith("== 43")
    assert len(lines["before"][0]) < 120


@pytest.mark.parametrize(
    "before, after",
    [
        (
            {"golden/total.txt": "120", "tests/test_shop.py": TEST.format("int(open('golden/total.txt').read())")},
            {"golden/total.txt": "43", "shop.py": BROKEN},
        ),
        (
            {"shop.py": '"""\n>>> total(3, 40)\n120\n"""\n' + CODE, "tests/test_shop.py": OTHER},
            {"shop.py": '"""\n>>> total(3, 40)\n43\n"""\n' + BROKEN},
        ),
    ],
    ids=["golden file", "doctest"],
)
def test_an_expectation_is_old_wherever_it_is_kept(shop, before, after):
    for path, text in before.items():
        shop.write(path, text)
    shop.commit()
    for path, text in after.items():
        shop.write(path, text)
    assert against(shop, "--json", command=[*PYTEST, "--doctest-modules"]).json["against"]["result"] == "held"


@pytest.mark.parametrize(
    "new_test",
    [
        "import pytest\n\n\n@pytest.mark.skip\ndef test_new():\n    assert 1\n",
        "from shop import half\n\n\ndef test_new():\n    assert half(4) == 2\n",
    ],
    ids=["skipped", "cannot load"],
)
def test_a_new_test_that_did_not_run_on_the_base_is_said_neither_to_pass_nor_to_fail_there(shop, new_test):
    shop.write("shop.py", CODE + "\n\ndef half(price):\n    return price / 2\n")
    shop.write("tests/test_new.py", new_test)
    new = against(shop, "--json").json["against"]["new_tests"]
    assert new["added"] == ["tests/test_new.py::test_new"]
    assert new["pass_without_change"] == new["fail_without_change"] == []


def test_a_new_failure_beside_an_old_one_is_not_said_to_have_failed_before(shop):
    shop.write("tests/test_other.py", "def test_other():\n    assert 0\n")
    shop.commit()
    shop.write("shop.py", BROKEN)
    (earlier,) = against(shop, "--json").json["against"]["failed_before"]
    assert earlier["answer"] == "no"
    assert (earlier["tests"], earlier["new"]) == (
        ["tests/test_other.py::test_other"],
        ["tests/test_shop.py::test_total"],
    )


def test_a_branch_is_compared_with_its_upstream_and_never_with_itself(shop):
    bend(shop)
    shop.commit()
    assert against(shop, "--json").json["against"]["result"] == "unknown"
    shop.git("branch", "published", "HEAD~1")
    shop.git("branch", "--set-upstream-to", "published")
    assert against(shop, "--json").json["against"]["result"] == "held"


def test_old_files_come_back_through_gits_filters(shop):
    shop.write(".gitattributes", "*.txt eol=crlf\n")
    shop.write("tests/lines.txt", "a\r\n")
    test = "def test_lines():\n    assert open('tests/lines.txt', 'rb').read().endswith(b'\\r\\n')\n"
    shop.write("tests/test_lines.py", test)
    shop.commit()
    shop.write("tests/lines.txt", "b\r\n")
    assert against(shop, "--json").json["against"]["old_tests"]["result"] == "pass"


def test_a_test_module_may_become_a_package(shop):
    shop.git("rm", "-q", "tests/test_shop.py")
    shop.write("tests/test_shop/__init__.py", "")
    shop.write("tests/test_shop/test_total.py", TEST.format("3 * 40"))
    assert against(shop, "--json").json["against"]["old_tests"]["result"] == "pass"


@pytest.mark.parametrize(
    "command", [["env", "PYTHONPATH=src", *PYTEST], [f"cd . && A=1 PYTHONPATH='src' {' '.join(PYTEST)}"]]
)
def test_tests_are_named_though_the_command_sets_pythonpath(shop, command):
    shop.write("src/extra.py", "")
    shop.write("tests/test_shop.py", "import extra\n" + TEST.format(120))
    assert shop.run("check", "--", *command).code == 0
    (finished,) = [each for each in shop.run("log", "--json").json if each["kind"] == "check.finished"]
    assert finished["tests"] == {"tests/test_shop.py::test_total": "passed"}
