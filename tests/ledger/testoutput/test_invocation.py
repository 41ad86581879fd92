import shlex

import pytest

from runcard.ledger.testoutput import Invocation, runner_of


def invocation(command: str) -> Invocation:
    found = runner_of(shlex.split(command))
    assert found is not None
    return found


@pytest.mark.parametrize(
    ("command", "runner"),
    [
        ("CI=1 env -u HOME A=b timeout -s INT 60 .venv/bin/pytest -xq tests/ -n 4 --tb short", "pytest"),
        ("python3.12 -W error -m pytest -p no:cacheprovider --cov shop", "pytest"),
        ("python -mpytest", "pytest"),
        ("uv --directory api run --with pytest-cov python -m coverage run --source shop -m pytest", "pytest"),
        ("poetry run pytest", "pytest"),
        ("docker compose -f ci.yml run --rm -e A=1 web pytest", "pytest"),
        ("mise exec python@3.12 -- pytest", "pytest"),
        (r"'C:\p\.venv\Scripts\pytest.exe'", "pytest"),
        ("python -m unittest discover -s tests", "unittest"),
        ("python manage.py test --parallel 4", "django"),
        ("./tests/runtests.py --settings test_sqlite", "django"),
        ("python bin/test", "sympy"),
        ("npx --yes jest@29 --ci", "jest"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest"),
        ("pnpm exec vitest run", "vitest"),
        ("npm exec -- mocha", "mocha"),
        ("npx.cmd playwright test", "playwright"),
        ("node --import tsx --test", "node"),
        ("bun test", "bun"),
        ("deno test -A", "deno"),
        ("go test -race -count 1 -tags integration ./...", "go"),
        ("gotestsum --format dots -- ./...", "go"),
        ("cargo +nightly test --workspace --features full -- --nocapture", "cargo"),
        ("cargo nextest run", "nextest"),
        ("ctest --test-dir build -j 2", "ctest"),
        ("bundle exec rspec spec", "rspec"),
        ("php vendor/bin/phpunit", "phpunit"),
        ("./mvnw -B clean verify", "maven"),
        ("gradlew.bat clean testDebugUnitTest", "gradle"),
        ("dotnet test Shop.sln -c Release", "dotnet"),
    ],
)
def test_a_whole_suite_is_seen_through_its_launchers(command: str, runner: str) -> None:
    assert invocation(command) == Invocation(runner=runner, direct=True, selection=(), runs_tests=True)


@pytest.mark.parametrize(
    "command",
    [
        *("make -j test", "make -C api lint check", "npm test", "npm t", "npm run test:unit -- --run", "yarn test"),
        *("bun run test", "mise run test:ci", "just test", "turbo run lint test", "tox", "tox -e lint,py311"),
        *("nox -s tests", "python setup.py test", "bash scripts/run_tests.sh"),
    ],
)
def test_a_target_named_like_tests_is_not_direct(command: str) -> None:
    found = invocation(command)

    assert (found.direct, found.selection, found.runs_tests) == (False, (), True)


@pytest.mark.parametrize(
    ("command", "selection"),
    [
        ("pytest -q tests/test_a.py::test_b", ["tests/test_a.py::test_b"]),
        ("pytest -k 'not slow' --lf", ["-k", "not slow", "--lf"]),
        ("./manage.py test shop.tests", ["shop.tests"]),
        ("go test ./cart -run=TestA", ["./cart", "-run=TestA"]),
        ("cargo test -p cart adds", ["adds", "-p", "cart"]),
        ("pnpm --filter web test -- -t adds", ["--filter", "web", "-t", "adds"]),
        ("tox -e py311 -- tests/test_a.py", ["tests/test_a.py"]),
        ("mvn test -Dtest=CartTest", ["-Dtest=CartTest"]),
        ("./gradlew :cart:test --tests CartTest", [":cart:test", "--tests", "CartTest"]),
        ("ruby -Itest test/cart_test.rb", ["test/cart_test.rb"]),
    ],
)
def test_the_words_that_narrow_a_run_are_its_selection(command: str, selection: list[str]) -> None:
    assert list(invocation(command).selection) == selection


@pytest.mark.parametrize(
    "command",
    [
        *("pytest --version", "pytest --help", "uv run pytest --collect-only -q", "npx jest --listTests"),
        *("npm test -- --listTests", "mocha --dry-run", "vitest list", "go test -c ./cart", "go test -run '^$' ./..."),
        *("cargo test --no-run", "ctest -N", "mvn install -DskipTests", "gradle build -x test", "make -n test"),
        *("tox -l", "mvn --version"),
    ],
)
def test_some_commands_start_a_runner_but_no_test(command: str) -> None:
    assert not invocation(command).runs_tests


@pytest.mark.parametrize(
    "command",
    [
        *("", "A=1", "env", "test -f a", "/usr/bin/test -f a", "echo pytest", "cat pytest.log", "command -v pytest"),
        *("pip install pytest", "uv add pytest", "pnpm add -D vitest", "git commit -m pytest", "python -c pytest"),
        *("python repro.py", "python manage.py check", "node app.js --test", "bun test-cart.ts", "go vet ./..."),
        *("cargo build --tests", "make latest", "make test-data", "npm run build:test", "tox -e lint", "mvn compile"),
        *("gradle compileTestJava", "playwright install", "env " * 5000 + "ls"),
    ],
    ids=lambda command: command[:30],
)
def test_a_mention_of_tests_starts_none(command: str) -> None:
    assert runner_of(shlex.split(command)) is None
