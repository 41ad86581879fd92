"""One small project for each toolchain that trials claim to work with. `.ci/toolchains` installs them all.

Each has a function `total` that multiplies, a test of it, a skipped test beside that, and a second test file.
"""

import json
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

WHEELS = os.environ.get("RUNCARD_TEST_WHEELS")
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": WHEELS or "",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_OFFLINE": "1",
    "UV_FIND_LINKS": WHEELS or "",
    "UV_PYTHON": sys.executable,
    "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "npm_config_audit": "false",
    "GOPROXY": "off",
    "GOTOOLCHAIN": "local",
    "CARGO_NET_OFFLINE": "true",
}


@dataclass(frozen=True)
class Toolchain:
    name: str
    programs: tuple[str, ...]
    files: dict[str, str]
    code: str  # The file with `total`.
    test: str  # The file with its test.
    checks: dict[str, str]
    set_up: str = "true"
    variables: dict[str, str] = field(default_factory=dict)
    needs_wheels: bool = False

    def require(self):
        if missing := [program for program in self.programs if not shutil.which(program)]:
            pytest.skip(f"{missing[0]} is not installed; see .ci/toolchains")
        if self.needs_wheels and not WHEELS:
            pytest.skip("RUNCARD_TEST_WHEELS is not set; see .ci/toolchains")

    @property
    def contract(self):
        return "".join(f"[[check]]\nid = '{name}'\nrun = {json.dumps(run)}\n" for name, run in self.checks.items())


def _python(name, check, set_up="true", programs=(), backend=("hatchling", "hatchling.build"), more=None, **options):
    files = {
        ".gitignore": "__pycache__\n.pytest_cache\n.tox\n.nox\n.venv\nbuild\ndist\nuv.lock\n",
        "src/shop/__init__.py": "def total(price, count):\n    return price * count\n",
        "tests/test_shop.py": (
            "import pytest\nfrom shop import total\n\n\ndef test_total():\n    assert total(3, 4) == 12\n\n\n"
            "@pytest.mark.skip\ndef test_later():\n    assert total(0, 4) == 0\n"
        ),
        "tests/test_other.py": "def test_other():\n    assert True\n",
        "pyproject.toml": (
            "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n"
            f"[build-system]\nrequires = ['{backend[0]}']\nbuild-backend = '{backend[1]}'\n"
        ),
    }
    for path, text in (more or {}).items():
        files[path] = files.get(path, "") + text
    options.setdefault("needs_wheels", True)
    return Toolchain(
        name, programs, files, "src/shop/__init__.py", "tests/test_shop.py", {"tests": check}, set_up, **options
    )


def _script(header, test, skip, same):
    return (
        f"{header}\n{test}('total', () => {{\n  {same % ('total(3, 4)', 12)};\n}});\n{skip}('later', () => {{}});\n",
        f"{header}\n{test}('other', () => {{}});\n",
    )


def _node(name, checks, programs, texts, folder="test", suffix="js", code=None, more=None, **options):
    files = {
        ".gitignore": "node_modules\ndist\n",
        "package.json": json.dumps({"name": "shop", "private": True, "scripts": {"test": "node --test"}}),
        f"src/shop.{suffix}": code or "exports.total = (price, count) => price * count;\n",
        f"{folder}/shop.test.{suffix}": texts[0],
        f"{folder}/other.test.{suffix}": texts[1],
        **(more or {}),
    }
    return Toolchain(name, programs, files, f"src/shop.{suffix}", f"{folder}/shop.test.{suffix}", checks, **options)


_VENV = f"{sys.executable} -m venv .venv"
_EDITABLE = (
    f"{sys.executable} -m venv --without-pip .venv && cd .venv/lib/*/site-packages && "
    f'printf "%s\\n" "$OLDPWD/src" {Path(pytest.__file__).parents[1]} > shop.pth'
)
_NODE_HEAD = "const { test } = require('node:test'), assert = require('assert'), { total } = require('%s');"
_NODE = _script(_NODE_HEAD % "../src/shop", "test", "test.skip", "assert.equal(%s, %d)")
_EXPECT = "expect(%s).toBe(%d)"
_REQUIRE = "const { total } = require('../src/shop');"
_WORKSPACE = {
    "src/package.json": '{"name": "lib", "version": "1.0.0", "main": "shop.js"}',
    "pnpm-workspace.yaml": "packages: [src]\n",
    "package.json": '{"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"lib": "workspace:*"}}',
}
_TYPED_HEAD = (
    "import { total } from './shop';\ndeclare const require: any;\n"
    "const { test } = require('node:test'), assert = require('assert');"
)
_GO_TEST = 'package shop\n\nimport "testing"\n\n'
_RUST = {
    ".gitignore": "target\nCargo.lock\n",
    "Cargo.toml": "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n",
    "src/lib.rs": "pub fn total(price: u32, count: u32) -> u32 {\n    price * count\n}\n",
    "tests/shop.rs": "#[test]\nfn total() {\n  assert_eq!(shop::total(3, 4), 12);\n}\n"
    "#[test] #[ignore] fn later() {}\n",
    "tests/other_tests.rs": "#[test]\nfn other() {}\n",
}

TOOLCHAINS = [
    _python("pytest in a venv", ".venv/bin/python -m pytest -q", _EDITABLE, needs_wheels=False),
    _python(
        "pip install",
        ".venv/bin/pip install -q --no-build-isolation . && .venv/bin/pytest -q",
        f"{_VENV} && .venv/bin/pip install -q pytest hatchling",
    ),
    _python(
        "uv",
        "uv sync -q && uv run pytest -q",
        programs=("uv",),
        more={
            "pyproject.toml": "[dependency-groups]\ndev = ['pytest']\n"
            "[tool.uv]\nno-index = true\nenvironments = [\"os_name == 'posix'\"]\n"
        },
    ),
    _python("tox", "tox", programs=("tox",), more={"tox.ini": "[testenv]\ndeps = pytest\ncommands = pytest -q\n"}),
    _python(
        "nox",
        "nox",
        programs=("nox",),
        more={
            "noxfile.py": "import nox\n@nox.session\ndef tests(s):\n    s.install('pytest', '.')\n    s.run('pytest')\n"
        },
    ),
    _python(
        "poetry",
        "poetry run python -m pytest -q",
        "poetry install -q && poetry run pip install -q pytest",
        programs=("poetry",),
        backend=("poetry-core", "poetry.core.masonry.api"),
    ),
    _node("npm", {"tests": "npm test"}, ("npm",), _NODE),
    _node(
        "pnpm workspace",
        {"tests": "pnpm test"},
        ("pnpm",),
        _script(_NODE_HEAD % "lib", "test", "test.skip", "assert.equal(%s, %d)"),
        more=_WORKSPACE,
        set_up="pnpm install --offline",
    ),
    _node(
        "tsc",
        {"build": "tsc", "tests": "node --test dist/*.test.js"},
        ("tsc",),
        _script(_TYPED_HEAD, "test", "test.skip", "assert.equal(%s, %d)"),
        folder="src",
        suffix="ts",
        code="export const total = (price: number, count: number) => price * count;\n",
        more={"tsconfig.json": '{"compilerOptions": {"outDir": "dist", "module": "commonjs", "types": []}}'},
    ),
    _node("jest", {"tests": "jest"}, ("jest",), _script(_REQUIRE, "test", "test.skip", _EXPECT)),
    _node(
        "vitest",
        {"tests": "vitest run --globals"},
        ("vitest",),
        _script("import { total } from '../src/shop';", "test", "test.skip", _EXPECT),
        code="export const total = (price, count) => price * count;\n",
    ),
    _node(
        "mocha",
        {"tests": "mocha"},
        ("mocha",),
        _script(_REQUIRE, "it", "it.skip", "require('assert').equal(%s, %d)"),
        more={".mocharc.json": '{"reporter": "dot"}'},
    ),
    Toolchain(
        "go",
        ("go",),
        {
            "go.mod": "module shop\n\ngo 1.19\n",
            "shop.go": "package shop\n\nfunc Total(price, count int) int { return price * count }\n",
            "shop_test.go": (
                f"//go:build slow\n\n{_GO_TEST}func TestTotal(t *testing.T) {{\n\tif got := Total(3, 4); got != 12 {{\n"
                '\t\tt.Errorf("got %d, want %d", got, 12)\n\t}\n}\n\nfunc TestLater(t *testing.T) { t.Skip() }\n'
            ),
            "more/other_test.go": f"{_GO_TEST}func TestOther(t *testing.T) {{}}\n",
        },
        "shop.go",
        "shop_test.go",
        {"tests": "go test -vet=off ./..."},
        set_up="go telemetry off; go env -w GOFLAGS=-tags=slow",
    ),
    Toolchain("cargo", ("cargo", "rustc"), _RUST, "src/lib.rs", "tests/shop.rs", {"tests": "cargo test"}),
    Toolchain(
        "cargo with a shared target",
        ("cargo", "rustc"),
        _RUST,
        "src/lib.rs",
        "tests/shop.rs",
        {"tests": "cargo test"},
        set_up="mkdir ~/.cargo && printf '[build]\\ntarget-dir = \"%s\"\\n' ~/shared > ~/.cargo/config.toml",
    ),
]
