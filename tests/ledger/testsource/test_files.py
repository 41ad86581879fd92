"""Kinds of file, and files that are only partly tests or set-up."""

import pytest

from runcard.ledger.testsource import kind_of, only_comments_changed, setup_changed, with_setup_of, with_tests_of

KINDS = {
    "test": "tests/data/a.json pkg/test_a.py a_test.go pkg/testdata/in.md src/a.spec.tsx src/__snapshots__/a.snap "
    "src/test/java/A.java crates/a/tests/it.rs src/tests.rs spec/a_spec.rb Shop.Tests/A.cs src/__mocks__/fs.js",
    "setup": "tests/conftest.py pytest.ini web/vitest.config.mts jest.setup.js .mocharc.yml runcard.toml",
    "code": "src/latest.py contest/a.go pyproject.toml spec/api.yaml numpy/testing/utils.py src/main/java/AbTest.java",
    "document": "README.md tests/README.md docs/tests/a.md LICENSE",
}


def paths_with_kinds():
    pairs = []
    for kind, paths in KINDS.items():
        for path in paths.split():
            pairs.append((path, kind))
    return pairs


@pytest.mark.parametrize(("path", "kind"), paths_with_kinds())
def test_kinds(path, kind):
    assert kind_of(path) == kind


POM = "<project><version>@</version><plugins>%s</plugins></project>"
SUREFIRE = "<plugin><artifactId>maven-surefire-plugin</artifactId>%s</plugin>"
# A file with `@` for something else and `%s` for its set-up; then two set-ups, and what it holds with none.
FILES = [
    ("pyproject.toml", '[project]\nname = "@"\n%s', '[tool.pytest.ini_options]\naddopts = "-%s"\n'),
    ("Cargo.toml", '[package]\nname = "@"\n%s', '[[test]]\nname = "%s"\n'),
    ("web/package.json", '{"name": "@", "scripts": {%s}}', '"test": "jest %s"'),
    ("setup.cfg", "%s[metadata]\nname = @\n", "[tool:pytest]\naddopts =\n  -%s\n\n"),
    ("tox.ini", "[flake8]\nselect = @\n%s", "[testenv]\ncommands = pytest %s\n"),
    ("Makefile", "%sbuild:\n\tcc @\n", "test: build\n\tpytest %s\n"),
    ("pom.xml", POM, SUREFIRE),
    ("build.gradle", "version = '@'\n%s", "test {\n  filter { include '%s' }\n}\n"),
]


@pytest.mark.parametrize(("path", "frame", "setup"), FILES)
@pytest.mark.parametrize(("was", "now"), [("first", "second"), ("first", None), (None, "second")])
def test_set_up_is_told_from_the_rest_and_put_back(path, frame, setup, was, now):
    def text(other, option):
        return frame.replace("@", other) % (setup % option if option else "")

    base, today = text("older", was), text("newer", now)
    restored = with_setup_of(path, base, today)

    assert setup_changed(path, base, today)
    assert not setup_changed(path, base, text("newer", was))
    assert not setup_changed(path, base, restored)
    assert "newer" in restored and "second" not in restored


def test_set_up_that_cannot_be_parsed_counts_as_changed():
    assert setup_changed("package.json", "{}", "{")
    assert with_setup_of("package.json", "{}", "{") == "{}"


def test_rust_code_gets_the_bases_tests():
    source = "fn f() -> u8 {{ {} }}\nmod inner {{\n#[cfg(test)]\nmod tests {{ #[test] fn {}() {{}} }}\n}}\n".format

    restored = with_tests_of("src/lib.rs", source(1, "old"), source(2, "new"))

    assert restored.split() == source(2, "old").split()
    assert with_tests_of("src/lib.rs", source(1, "old"), source(2, "old")) == source(2, "old")
    assert with_tests_of("src/lib.rs", source(1, "old"), "fn f() {}") is None
    assert with_tests_of("src/lib.rs", source(1, "old"), "fn f( {") is None


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        (
            "a.py",
            'def f():\n    "Old."\n    g(1, 2)\n',
            "def f():\n    # New.\n    g(\n        1,\n        2,\n    )\n",
            True,
        ),
        ("a.py", "    x = 1  # one", "    # One.\n    x = 1", True),
        ("a.go", "\t// a\n\tif x {", "\t// b\n\t// c\n\tif x {", True),
        ("a.ts", "/** a */\nexport function f(", "/** b */\nexport function f(", True),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", False),
        ("a.py", "        c()", "    c()", False),
        ("a.py", "x = (1,)", "x = (1)", False),
        ("a.py", 'x = "a # b"', 'x = "a # c"', False),
        ("a.py", 'def f():\n    ">>> f()"\n', 'def f():\n    ">>> g()"\n', False),
        ("a.py", "f()\n", "# f()\n", False),
        ("a.js", '  "a b"', '  "a c"', False),
        ("a.js", "function f() { return 1 }", "function f() { return\n1 }", False),
        ("a.go", "package a\n", "//go:build x\npackage a\n", False),
        ("a.go", "func Example() {\n// Output:\n// 1\n}", "func Example() {\n// Output:\n// 2\n}", False),
        ("a.unknown", "# a", "# b", False),
    ],
)
def test_only_comments_changed(path, before, after, expected):
    assert only_comments_changed(path, before, after) is expected


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("Cargo.toml", "[lib]\ntest = %s\n[profile.test]\nopt-level = 1\n"),
        ("Cargo.toml", '[[test]]\nname = "a"\nharness = %s\n[lib]\ntest = true\n'),
        ("package.json", '{"jest": {"bail": %s}, "scripts": {"jest": "jest"}}'),
        ("package.json", '{"mocha": {"bail": %s}, "scripts": {"mocha": "mocha"}}'),
    ],
)
def test_settings_whose_names_end_alike_do_not_hide_each_other(path, text):
    assert setup_changed(path, text % "true", text % "false")
