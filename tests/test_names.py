import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASED_TWICE = {"Runcard"}  # Each of two adapters has this public name.
TYPE_NAME = re.compile(r"_?[A-Z][a-z]\w*")


def types_in(path):
    for node in ast.parse(path.read_bytes()).body:
        match node:
            case ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if TYPE_NAME.fullmatch(name) and "TypeVar(" not in ast.unparse(node):
                    yield name


def test_no_type_name_is_defined_twice():
    sources = {path for part in ("ledger", "projections", "cli") for path in (ROOT / part).rglob("*.py")}
    places = defaultdict(list)
    for path in sorted(sources):
        for name in types_in(path):
            places[name].append(path.relative_to(ROOT).as_posix())

    assert {name for name, paths in places.items() if len(paths) > 1} == RELEASED_TWICE
