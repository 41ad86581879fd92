"""What programs do to a project's files. Adding a program is adding a word or a line.

A key of several words is a program with its subcommands. The longest key that matches wins.
"""

from runcard.ledger.shell import read_only
from runcard.ledger.shell.options import names


def _under(program: str, subcommands: str) -> set[str]:
    """A key for each subcommand. `+` joins the words of one, as in `mod+download`."""
    return {f"{program} {subcommand.replace('+', ' ')}" for subcommand in subcommands.split()}


# They leave the project's files alone, apart from redirections and the options in OUTPUT_OPTIONS.
HARMLESS = names(
    "fmt yes dc delta xmllint b2sum command hash groups arch cal env locale tty wait jobs top pkill kill killall "
    "netstat ss free vmstat sysctl sw_vers lsb_release getconf ulimit umask man help history alias unalias shopt "
    "clear reset tput stty mkdir rmdir sync shift return break continue disown let getopts trap deactivate open "
    "xdg-open code pbcopy pbpaste xclip say notify-send ping dig nslookup host nc curl http httpie scc locate "
    "mdfind ldd nm objdump readelf otool iconv envsubst zipinfo chown chgrp ssh mypy pyright basedpyright pyre ty "
    "flake8 pylint pyflakes pycodestyle pydocstyle bandit vulture radon pip-audit pipdeptree lint-imports deptry "
    "py_compile compileall pydoc site sysconfig timeit http.server venv dis ast tokenize ensurepip build twine "
    "virtualenv tsc vue-tsc svelte-check tsgo knip madge depcheck commitlint shellcheck actionlint hadolint "
    "yamllint vale lychee staticcheck govulncheck golint gosec errcheck revive deadcode dupl phpstan psalm phpcs "
    "cppcheck cpplint brakeman gitleaks trivy semgrep sphinx-build coverage pip pip3 pipx conda mamba micromamba "
    "pyenv nvm fnm rustup rbenv asdf brew apt apt-get apt-cache dpkg yum dnf apk gh glab az aws gcloud kubectl helm "
    "docker podman docker-compose systemctl service journalctl launchctl psql mysql redis-cli mongosh pg_isready "
    "vercel netlify fly heroku direnv tmux runcard runcard.cli submit cc gcc g++ c++ clang clang++ javac rustc "
    "cmake meson ip Get-Content Get-ChildItem Get-Location Select-String Select-Object Test-Path "
).union(
    read_only.READ_ONLY_PROGRAMS,
    _under("go", "build vet list version env doc install clean help mod+download mod+verify mod+graph mod+why"),
    _under("go", "tool+cover tool+pprof tool+nm"),
    _under("cargo", "build b check c doc tree metadata clean search install fetch audit deny bench package publish"),
    _under("jj", "status st diff log show") | _under("hg", "status diff log") | _under("svn", "status diff log info"),
    _under("npm", "ls list view info show outdated audit why explain config whoami ping root prefix bin ci cache"),
    _under("npm", "pkg+get search publish doctor"),
    _under("pnpm", "ls list view info outdated audit why config store root"),
    _under("yarn", "list info why outdated audit config cache workspaces+list"),
    _under("bun", "pm outdated audit info build"),
    _under("uv", "pip venv tree python cache tool build export lock+--check"),
    _under("poetry", "show check env config build install export"),
    _under("bundle", "list show check outdated info config"),
    _under("mise", "ls list tasks trust install current doctor which where env settings"),
    _under("dotnet", "build restore list clean --info"),
    _under("deno", "check info doc"),
    _under("terraform", "plan validate show output version"),
    _under("manage.py", "check showmigrations sqlmigrate diffsettings migrate"),
    _under("django-admin", "check version"),
    _under("setup.py", "build build_ext develop install egg_info check"),
    _under("pre-commit", "install uninstall clean gc validate-config"),
    _under("gem", "list install env"),
    _under("ruff", "rule config linter clean"),
    _under("golangci-lint", "cache linters version config"),
    {"swift build", "mkdocs build", "next build", "vite build", "mix compile", "zig build", "flutter analyze"},
    {"dart analyze", "composer validate", "composer show", "prisma validate", "playwright install", "rails routes"},
    {"playwright show-report", "mix credo", "cargo machete", "php -l"},
)

# Exceptions among the harmless: they change files without saying which.
UNPREDICTABLE = frozenset[str]().union(
    _under("gh", "co repo+clone repo+sync run+download release+download"),
    {"docker cp", "kubectl cp"},
    _under("helm", "create dependency+update dependency+build"),
    _under("pre-commit", "autoupdate migrate-config"),
    {"npm audit fix", "glab mr checkout", "tmux send-keys", "aws s3 cp", "aws s3 sync", "runcard checkout"},
)

# With one of these, a harmless program changes files too.
REWRITING_OPTIONS = names("--fix --autofix --write --init --createstub")

# Harmless, but their output may show a test run.
MAY_RUN_TESTS = frozenset({"cmake --build", "runcard check", "runcard.cli check"}).union(
    *(_under(program, "run up build") for program in ("docker", "podman", "docker compose", "docker-compose"))
)

# The options with which an otherwise harmless program writes the file that they name.
OUTPUT_OPTIONS = {
    **read_only.OUTPUT_OPTIONS,
    **dict.fromkeys(names("iconv curl poetry"), "-o --output"),
    "xmllint": "--output",
    "uv": "-o --output-file",
}

_NODE = ("package.json",)
_PYPROJECT = ("pyproject.toml",)
# They change these files, when given something to add, remove or set.
MANIFEST_WRITERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_under("npm", "install i add uninstall remove rm un version pkg+set pkg+delete"), _NODE),
    **dict.fromkeys(_under("pnpm", "install i add remove rm uninstall"), _NODE),
    **dict.fromkeys(_under("yarn", "add remove") | _under("bun", "install i add remove rm"), _NODE),
    **dict.fromkeys(_under("uv", "add remove"), (*_PYPROJECT, "uv.lock")),
    **dict.fromkeys(_under("poetry", "add remove version") | {"uv version"} | _under("pdm", "add remove"), _PYPROJECT),
    **dict.fromkeys(_under("pipenv", "install uninstall"), ("Pipfile",)),
    **dict.fromkeys(_under("cargo", "add remove rm"), ("Cargo.toml",)),
    **dict.fromkeys(_under("go", "get mod+init mod+edit"), ("go.mod",)),
    **dict.fromkeys(_under("bundle", "add remove"), ("Gemfile",)),
    **dict.fromkeys(_under("composer", "require remove"), ("composer.json",)),
    **dict.fromkeys(_under("mise", "use"), ("mise.toml",)),
}
# Given nothing to add, they install what is locked, and at most bring the lock file up to date.
INSTALLERS = frozenset({"yarn install", "uv sync", "bundle install", "composer install", "pdm install"})
LEAVES_MANIFEST = "-g --global --no-save --dry-run --frozen-lockfile --immutable --frozen --locked"

_NODE_VALUED = "--prefix -w -C --filter -F"
# They run a task that the project defines. Each is listed with its options that take a value.
TASK_RUNNERS = {
    **dict.fromkeys(("make", "gmake"), "-C -f --directory --file -I -o"),
    **dict.fromkeys(("npm run", "npm run-script", "pnpm run", "pnpm", "yarn run", "yarn"), _NODE_VALUED),
    **dict.fromkeys(("bun run", "bun", "node --run", "deno task", "turbo run", "turbo", "nx", "lerna run"), "--filter"),
    **dict.fromkeys(("mise run", "mise r", "mise", "just", "task", "rake", "poe", "invoke", "composer run"), "-C -d"),
    **dict.fromkeys(("hatch run", "pdm run", "pipenv run", "poetry run", "rye run"), ""),
    "ninja": "-C -f -j -k -t",
    **dict.fromkeys(("mvn", "mvnw", "gradle", "gradlew", "sbt", "bazel", "tox", "nox"), "-pl -p -f -x"),
}
