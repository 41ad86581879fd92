"""What is known about the command lines of test runners and task runners.

Lists of words are strings split on spaces, so that adding a program stays one entry.
"""

from typing import NamedTuple


class Runner(NamedTuple):
    name: str
    filters: str = ""  # Options whose value picks a subset of the tests.
    switches: str = ""  # Options that pick a subset and take no value.
    valued: str = ""  # Other options that take a value.
    idle: str = ""  # Options and words with which it runs no test.
    neutral: str = ""  # Words that are no selection, such as a subcommand.


_PYTEST = Runner(
    "pytest",
    filters="-k -m --deselect --ignore --ignore-glob --group",
    switches="--lf --last-failed --sw --stepwise --testmon --picked",
    valued="-c -o -p -n -r -W --tb --rootdir --maxfail --junitxml --junit-xml --cov --cov-report --cov-config --color "
    "--cov-fail-under --durations --timeout --dist --numprocesses --basetemp --log-level --log-cli-level --reruns --ds "
    "--import-mode --capture --override-ini --confcutdir --asyncio-mode --html --show-capture --hypothesis-profile",
    idle="--collect-only --co --collectonly --fixtures --fixtures-per-test --markers --setup-plan --setup-only -V -VV "
    "--cache-show",
)
_UNITTEST = Runner("unittest", filters="-k -p --pattern", valued="-t --top-level-directory", neutral="discover")
_DJANGO = Runner(
    "django",
    filters="-k -p --pattern --tag --exclude-tag --start-at --start-after",
    valued="--settings --parallel -v --verbosity --pythonpath --testrunner",
    neutral="auto",
)
_JEST = Runner(
    "jest",
    filters="-t --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns --selectProjects "
    "--shard",
    switches="-o --onlyChanged -f --onlyFailures --lastCommit --changedSince",
    valued="-c --config -w --maxWorkers --reporters --rootDir --env --outputFile --testTimeout --coverageReporters "
    "--coverageDirectory --collectCoverageFrom",
    idle="--listTests --showConfig --clearCache --init -v",
)
_GO = Runner(
    "go",
    filters="-run -skip --run --skip",
    switches="-short",
    valued="-count -timeout -tags -p -parallel -coverprofile -covermode -coverpkg -cpu -o -bench -benchtime -C "
    "-ldflags -gcflags -mod -vet -shuffle -exec -fuzz -fuzztime -cpuprofile -memprofile -f --format --junitfile",
    idle="-c -list -n",
    neutral="all",
)
_CARGO = Runner(
    "cargo",
    filters="-p --package --test --bin --example --skip --exclude -E --filterset --partition",
    switches="--lib --doc --bins --ignored",
    valued="-F --features -j --jobs --target --target-dir --manifest-path --profile -P --color --test-threads --format "
    "--message-format --config -Z --retries",
    idle="--no-run --list",
)
_PHPUNIT = Runner(
    "phpunit",
    filters="--filter --group --exclude-group --testsuite",
    valued="-c --configuration --bootstrap --log-junit -d --coverage-html --coverage-clover",
    idle="--list-tests --list-groups --list-suites --generate-configuration --migrate-configuration",
)
_DART = Runner("dart", filters="-n --name -N --plain-name -t --tags -x --exclude-tags", valued="-r --reporter -j -p")

# Keyed by the words that start the runner.
RUNNERS: dict[str, Runner] = {
    **dict.fromkeys(("pytest", "py.test"), _PYTEST),
    **dict.fromkeys(("unittest", "nose2", "nosetests"), _UNITTEST),
    "doctest": Runner("doctest", valued="-o"),
    **dict.fromkeys(("manage.py test", "django-admin test", "django test", "runtests.py"), _DJANGO),
    "bin/test": Runner("sympy", filters="-k --split", valued="--seed --timeout -t --types"),
    "bin/doctest": Runner("sympy"),
    **dict.fromkeys(("jest", "react-scripts test", "craco test"), _JEST),
    "vitest": Runner(
        "vitest",
        filters="-t --testNamePattern --project --exclude --shard --dir",
        switches="--changed",
        valued="-c --config -r --root --reporter --outputFile --environment --pool --mode --maxWorkers --testTimeout",
        idle="list init bench -v",
        neutral="run watch dev related",
    ),
    "mocha": Runner(
        "mocha",
        filters="-g --grep -f --fgrep --ignore --exclude",
        valued="-r --require -R --reporter -t --timeout --config -u --ui --extension --loader --import --file",
        idle="--dry-run --list-reporters --list-interfaces -V init",
    ),
    "ava": Runner("ava", filters="-m --match", valued="--config -T --timeout"),
    "jasmine": Runner("jasmine", filters="--filter", valued="--config", idle="init examples"),
    "karma start": Runner("karma", valued="--browsers --reporters", neutral="karma.conf.js"),
    "node --test": Runner(
        "node",
        filters="--test-name-pattern --test-skip-pattern --test-shard",
        switches="--test-only",
        valued="--test-reporter --test-reporter-destination --import --require -r --loader --env-file",
    ),
    "bun test": Runner(
        "bun",
        filters="-t --test-name-pattern",
        switches="--only",
        valued="--timeout --preload --reporter --reporter-outfile --coverage-reporter --cwd --env-file",
    ),
    "deno test": Runner("deno", filters="--filter --ignore", valued="-c --config --reporter", idle="--no-run"),
    "playwright test": Runner(
        "playwright",
        filters="-g --grep --grep-invert --project --shard",
        switches="--last-failed --only-changed",
        valued="-c --config --reporter -j --workers --retries --timeout --trace --output",
        idle="--list",
    ),
    "bats": Runner(
        "bats", filters="-f --filter --filter-tags", valued="-F --formatter -j --jobs", idle="-c --count -v"
    ),
    **dict.fromkeys(("go test", "gotestsum", "go tool gotestsum"), _GO),
    **dict.fromkeys(("cargo test", "cargo t", "cargo miri test", "cargo insta test"), _CARGO),
    "cargo nextest run": _CARGO._replace(name="nextest"),
    "ctest": Runner(
        "ctest",
        filters="-R -E -L -LE -I --tests-regex --exclude-regex --label-regex --label-exclude",
        switches="--rerun-failed",
        valued="--test-dir -C --build-config -j --parallel --preset --timeout --output-junit --repeat -T -O",
        idle="-N --show-only --print-labels --list-presets",
    ),
    "meson test": Runner("meson", filters="--suite --no-suite", valued="-C -t --setup", idle="--list"),
    "bazel test": Runner("bazel", filters="--test_filter --test_tag_filters", valued="--config -c --test_output"),
    "swift test": Runner("swift", filters="--filter --skip", valued="-c --package-path", idle="list -l --list-tests"),
    **dict.fromkeys(("dart test", "flutter test"), _DART),
    "rspec": Runner(
        "rspec",
        filters="-e --example -t --tag -P --pattern --exclude-pattern",
        switches="--only-failures -n --next-failure",
        valued="-f --format -o --out -r --require -I --seed --order",
        idle="--dry-run --init -v",
    ),
    "rails test": Runner("minitest", filters="-n --name -e --exclude", valued="-s --seed -I -r"),
    **dict.fromkeys(("phpunit", "pest", "paratest", "artisan test"), _PHPUNIT),
    "mix test": Runner("exunit", filters="--only --exclude", switches="--failed --stale", valued="--include --seed"),
    "prove": Runner("prove", valued="-I -j -e --exec", idle="-D --dry", neutral="t t/"),
    "dotnet test": Runner(
        "dotnet",
        filters="--filter",
        valued="-c --configuration -f --framework -l --logger -v --verbosity -r --runtime -s --settings --collect -o "
        "--results-directory",
        idle="-t --list-tests",
    ),
}

# Build tools run tests when one of these goals is among their words.
MAVEN = Runner(
    "maven",
    filters="-pl --projects -Dtest -Dit.test -Dgroups -DexcludedGroups -rf",
    valued="-f --file -P -s --settings -T -l",
    idle="-v",
)
MAVEN_GOALS = "test verify package install deploy integration-test surefire:test failsafe:integration-test"
MAVEN_SKIPS = "-DskipTests -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true -Dmaven.test.skip.exec=true"
GRADLE = Runner(
    "gradle",
    filters="--tests",
    valued="-x --exclude-task -p --project-dir --console --warning-mode -I -g --max-workers",
    idle="-m --dry-run --test-dry-run -v",
)
GRADLE_TASK = (
    r"test|check|build|allTests|(?!compile|assemble|clean|lint|process|jacoco|ktlint|detekt|install)[a-z]\w*Test"
)

_MAKE = Runner("make", valued="-C -f --directory --file -I -o", idle="-n --dry-run --just-print -q -t")

# Programs that run a named target, and which may run an installed program in its place.
TASK_RUNNERS: dict[str, Runner] = {
    **dict.fromkeys(("make", "gmake"), _MAKE),
    "ninja": Runner("ninja", valued="-C -f -j", idle="-n"),
    "npm": Runner("npm", filters="-w --workspace", valued="--prefix --loglevel", neutral="run run-script exec x"),
    "pnpm": Runner("pnpm", filters="-F --filter", valued="-C --dir --reporter", neutral="run exec dlx recursive"),
    "yarn": Runner("yarn", filters="workspace", valued="--cwd", neutral="run exec dlx workspaces foreach"),
    "bun": Runner("bun-run", filters="-F --filter", valued="--cwd --env-file", neutral="run"),
    "deno": Runner("deno-task", valued="-c --config --cwd", neutral="task"),
    "turbo": Runner("turbo", filters="-F --filter", valued="--concurrency", idle="--dry --dry-run", neutral="run"),
    "nx": Runner("nx", filters="-p --projects", neutral="run run-many affected"),
    "lerna": Runner("lerna", filters="--scope", neutral="run"),
    "ng": Runner("ng", filters="--include"),
    "mise": Runner("mise", valued="-C --cd -j -E", idle="-n --dry-run", neutral="run r"),
    "just": Runner("just", valued="-f --justfile -d", idle="-n --dry-run -s --show -l --list"),
    "task": Runner("task", valued="-d --dir -t --taskfile", idle="-n --dry --summary"),
    "rake": Runner("rake", valued="-f", idle="-n --dry-run -T"),
    "mage": Runner("mage", valued="-d"),
    **{name: Runner(name, neutral="run") for name in ("pdm", "pipenv", "poetry", "rye")},
    "hatch": Runner("hatch", valued="-e --env", neutral="run"),
    "pixi": Runner("pixi", valued="-e --environment", neutral="run"),
    "composer": Runner("composer", neutral="run run-script"),
    "xcodebuild": Runner("xcodebuild", valued="-scheme -project -workspace -destination -configuration -sdk"),
    "zig": Runner("zig", neutral="build"),
    **{name: Runner(name) for name in ("invoke", "poe", "sbt", "setup.py", "stack", "cabal", "lein")},
}
# These take several targets. The others take one, and pass on the words that follow it.
MANY_TARGETS = "make gmake ninja turbo task rake mage sbt xcodebuild"

# Without a named environment these run them all, tests included.
ENVIRONMENT_RUNNERS = {
    "tox": Runner(
        "tox",
        filters="-e -m -f",
        valued="-c --conf --workdir -x",
        idle="-l -a --listenvs --notest --showconfig list l config c devenv",
    ),
    "nox": Runner("nox", filters="-s --session --sessions -e -t -k", valued="-f -p", idle="-l --list --install-only"),
}
NOT_TEST_ENVIRONMENT = (
    r"lint|fmt|format|docs?\b|type|typing|mypy|pyright|flake8|ruff|black|isort|style|pre.?commit|build|pep8|release|clean"
    r"|package|packaging|pkg|fix|bandit|spell|dev$"
)
