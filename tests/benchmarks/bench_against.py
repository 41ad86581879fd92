"""What a comparison with the base costs."""

import itertools
import sys

from measuring import Row, best, command, ms

FILES, TESTS_IN_EACH, SECONDS_EACH = 40, 5, 0.06
TEST = "def test_{name}():\n    time.sleep({seconds})\n    assert total({price}, 2) == {wanted}\n"


def write_tests(root, number, price):
    tests = [TEST.format(name=n, seconds=SECONDS_EACH, price=price, wanted=price * 2) for n in range(TESTS_IN_EACH)]
    (root / f"test_part{number}.py").write_text("\n\n".join(["import time\n\nfrom shop import total\n", *tests]))


def write_fees(root, price):
    """Fifty lines: ten functions, each with a test that is as slow as any other."""
    function = (
        "def fee{n}(days):\n    if days <= {price}:\n        return days + {n}\n    late = days * 2\n    return late\n"
    )
    test = "def test_{n}():\n    time.sleep({seconds})\n    assert (fee{n}(1), fee{n}(99)) == ({n} + 1, 198)\n"
    (root / "fees.py").write_text("\n\n".join(function.format(n=n, price=price) for n in range(10)))
    tests = [test.format(n=n, seconds=SECONDS_EACH) for n in range(10)]
    (root / "test_fees.py").write_text("\n\n".join(["import time\n\nfrom fees import *\n", *tests]))


def measure(bench):
    root = bench.folder / "suite"
    root.mkdir()
    (root / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
    (root / "shop.py").write_text("def total(price, count):\n    return price * count\n")
    for number in range(FILES):
        write_tests(root, number, price=3)
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Start"], ["switch", "-qc", "work"]):
        command(*git, *words, cwd=root)()
    # Each break pays for the runner's start, and the plugins that runcard's own tests need take over a second.
    pytest = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", "-q"]
    prices = itertools.count(4)

    def change_code_and_one_test_file():
        """Anew for each round, since a trial is never repeated for the same files."""
        price = next(prices)
        write_tests(root, 0, price)
        (root / "shop.py").write_text(f"def total(price, count):\n    return count * price  # {price}\n")

    def checking(prepare, *options):
        work = command(bench.runcard, "check", "-q", *options, "--", *pytest, cwd=root)
        work.prepare = prepare
        return work

    bare, compared = best(command(*pytest, cwd=root), checking(change_code_and_one_test_file), rounds=2)
    work = "A check and its comparison after one test file changed, over a bare run"
    yield Row(work, compared / bare, ms(compared, bare), at_most=1.3)

    def add_fifty_lines():
        write_fees(root, next(prices))

    command(*git, "restore", ".", cwd=root)()
    add_fifty_lines()
    bare, with_lines, with_mutants = best(
        command(*pytest, cwd=root),
        checking(add_fifty_lines, "--against", "main"),
        checking(add_fifty_lines, "--against", "main", "--mutate"),
        rounds=2,
    )
    yield Row(
        "`--against`, with the lines that ran, over a bare run", with_lines / bare, ms(with_lines, bare), at_most=2.5
    )
    added = with_mutants - with_lines
    yield Row("What `--mutate` adds on 50 lines, over a bare run", added / bare, ms(added, bare), at_most=2)
