"""The law of a draft, with real tools. Those that are not installed are skipped.

A draft passes on healthy code, its PASS stands, and it fails when any one test fails. Each test expects 12.
The slow kinds run only when RUNCARD_TEST_WHEELS is set, as for tests/ledger/trials/test_toolchains.py.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.toolchains import OFFLINE, WHEELS

CODE = "def total():\n    return 3 * 4\n"
PYTEST = "from shop import total\ndef test_total():\n    assert total() == 12\n"
UNITTEST = (
    "import unittest, shop\nclass T(unittest.TestCase):\n    def test_a(self): self.assertEqual(shop.total(), 12)\n"
)
PROJECT = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n"
PACKAGE = PROJECT + "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n"
UV = "[tool.uv]\nno-index = true\nenvironments = [\"os_name == 'posix'\"]\n"
SRC = {"src/shop/__init__.py": CODE, "tests/test_shop.py": PYTEST}
NODE = "require('node:test')('total', () => require('assert').equal(3 * 4, 12));\n"
GO = 'package shop\nimport "testing"\nfunc TestTotal(t *testing.T) { if 3*4 != 12 { t.Fail() } }\n'
RUST = "#[test] fn total() { assert_eq!(3 * 4, 12); }\n"
PHP = (
    "<?php class TotalTest extends PHPUnit\\Framework\\TestCase {"
    " function testTotal() { $this->assertSame(12, 3 * 4); } }"
)
PHPUNIT = "<phpunit><testsuites><testsuite name='all'><directory>tests</directory></testsuite></testsuites></phpunit>"
JAVA = "public class TotalTest { @org.junit.Test public void total() { org.junit.Assert.assertEquals(12, 3 * 4); } }"
JUNIT = "/usr/share/java/junit4.jar"
GRADLE = f"subprojects {{ apply plugin: 'java'\ndependencies {{ testImplementation files('{JUNIT}') }} }}"
RSPEC = "RSpec.describe('total') { it('multiplies') { expect(3 * 4).to eq(12) } }\n"


def kind(name, programs, files, set_up="true", slow=False):
    marks = [pytest.mark.skipif(slow and not WHEELS, reason="RUNCARD_TEST_WHEELS is not set; see .ci/toolchains")]
    return pytest.param(programs.split(), files, set_up, id=name, marks=marks)


def crate(name):
    return f"[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n"


def node_members(root):
    files = {"package.json": json.dumps({"private": True, "workspaces": ["packages/*"], **root})}
    for folder in ("packages/a", "packages/templates", "outside"):
        name = folder.rpartition("/")[2]
        files[f"{folder}/package.json"] = json.dumps({"name": name, "scripts": {"test": "node --test"}})
        files[f"{folder}/total.test.js"] = NODE
    return files


KINDS = [
    kind(
        "unittest in folders that discovery skips",
        "python3",
        {"shop.py": CODE, "test_a.py": UNITTEST, "tests/unit/test_b.py": UNITTEST, "tests/c_test.py": UNITTEST},
    ),
    kind(
        "unittest that needs none of tox's packages",
        "python3 tox",
        {"shop.py": CODE, "test_a.py": UNITTEST, "tox.ini": "[testenv]\ndeps = pytest-cov\ncommands = pytest --cov\n"},
    ),
    kind("unittest with src", "python3", {**SRC, "tests/__init__.py": "", "tests/test_shop.py": UNITTEST}),
    kind("pytest, not installed", "pytest", {"shop.py": CODE, "tests/test_a.py": PYTEST, "tests/test_b.py": UNITTEST}),
    kind(
        "pytest with a member",
        "pytest",
        {**SRC, "api/pyproject.toml": PROJECT, "api/shop.py": CODE, "api/tests/test_shop.py": PYTEST},
    ),
    kind(
        "uv with an extra",
        "uv",
        {**SRC, "pyproject.toml": PACKAGE + "[project.optional-dependencies]\ntest = ['pytest']\n" + UV},
        "uv lock -q",
        slow=True,
    ),
    kind(
        "uv workspace",
        "uv",
        {
            "pyproject.toml": PROJECT.replace("shop", "top")
            + f"[dependency-groups]\ntests = ['pytest']\n{UV}[tool.uv.workspace]\nmembers = ['lib']\n",
            "lib/pyproject.toml": PACKAGE,
            **{f"lib/{path}": text for path, text in SRC.items()},
        },
        "uv lock -q",
        slow=True,
    ),
    kind(
        "poetry, with a pytest that is not locked",
        "poetry",
        {**SRC, "pyproject.toml": PROJECT + "[build-system]\nrequires = ['poetry-core']\n"},
        "poetry install -q && poetry run pip install -q pytest",
        slow=True,
    ),
    kind(
        "tox",
        "tox",
        {
            **SRC,
            "pyproject.toml": PROJECT,
            "tox.ini": "[tox]\nenvlist = py27\n[testenv]\ndeps = pytest\ncommands = pytest\n",
        },
        slow=True,
    ),
    kind(
        "nox",
        "nox",
        {
            **SRC,
            "pyproject.toml": PACKAGE,
            "noxfile.py": "import nox\n@nox.session\ndef tests(s):\n    s.install('pytest', '.')\n   "
            " s.run('pytest')\n",
        },
        slow=True,
    ),
    kind("npm with no root script", "npm", node_members({})),
    kind("npm whose script runs all", "npm", node_members({"scripts": {"test": "npm test --workspaces"}}), slow=True),
    kind("npm whose script runs one", "npm", node_members({"scripts": {"test": "npm test -w a"}}), slow=True),
    kind(
        "pnpm",
        "pnpm",
        {**node_members({"scripts": {"test": "pnpm -r test"}}), "pnpm-workspace.yaml": "packages:\n  - 'packages/*'\n"},
        slow=True,
    ),
    kind(
        "go.work",
        "go",
        {
            "go.work": "go 1.19\n\nuse (\n\t./a\n\t./b // The second.\n)\n",
            **{f"{name}/go.mod": f"module {name}\n\ngo 1.19\n" for name in ("a", "b", "outside")},
            **{f"{name}/total_test.go": GO for name in ("a", "b", "outside")},
        },
        slow=True,
    ),
    kind(
        "cargo workspace",
        "cargo",
        {
            "Cargo.toml": crate("shop") + "[workspace]\nmembers = ['member']\nexclude = ['outside']\n",
            "src/lib.rs": RUST,
            **{f"{name}/Cargo.toml": crate(name) for name in ("member", "outside")},
            **{f"{name}/src/lib.rs": RUST for name in ("member", "outside")},
        },
        slow=True,
    ),
    kind(
        "cmake",
        "cmake make",
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(x NONE)\nenable_testing()\n"
            'math(EXPR TOTAL "3 * 4")\nadd_subdirectory(member)\n',
            "member/CMakeLists.txt": "add_test(NAME total COMMAND test ${TOTAL} -eq 12)\n",
        },
    ),
    kind(
        "phpunit",
        "phpunit",
        {
            "phpunit.xml.dist": PHPUNIT,
            "tests/TotalTest.php": PHP,
            "lib/composer.json": "{}",
            "lib/tests/TotalTest.php": PHP,
        },
    ),
    kind(
        "gradle",
        "gradle",
        {
            "settings.gradle": "include 'member'",
            "build.gradle": GRADLE,
            "gradle.properties": "org.gradle.daemon=false",
            "member/src/test/java/TotalTest.java": JAVA,
        },
        slow=True,
    ),
    kind("rspec", "rspec", {".rspec": "", "spec/total_spec.rb": RSPEC}),
    kind("bundler", "bundle rspec", {"Gemfile": "gem 'rspec'\n", "spec/total_spec.rb": RSPEC}, slow=True),
    kind("make", "make", {"Makefile": "test:\n\ttest $$((3 * 4)) = 12\n"}),
]


@pytest.mark.posix("sh")
@pytest.mark.parametrize(("programs", "files", "set_up"), KINDS)
def test_a_draft_passes_on_healthy_code_and_fails_with_any_test(project, monkeypatch, programs, files, set_up):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if "gradle" in programs:
        monkeypatch.setenv("GRADLE_USER_HOME", os.path.join(os.environ["HOME"], "gradle"))  # Java ignores HOME.
        if not os.path.exists(JUNIT):
            pytest.skip("Debian's junit4 is not installed")
    for path, text in files.items():
        project.write(path, text)
    subprocess.run(set_up, shell=True, cwd=project.root, check=True)
    assert project.run("init").code == 0
    project.commit()

    healthy = project.run("check", "-q")

    assert healthy.code == 0, healthy
    assert project.run("passed").code == 0
    assert project.git("status", "--porcelain", "--untracked-files=no") == ""
    tests = [path for path, text in files.items() if "12" in text]
    assert tests
    for path in tests:
        project.write(path, files[path].replace("12", "7"))
        assert project.run("check", "-q", "--no-against").code == 1, path
        project.write(path, files[path])
