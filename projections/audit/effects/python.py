"""Finds what Python source does to files, from its syntax tree. Nothing is executed."""

import ast
import posixpath
import re
import shlex
import warnings
from typing import Literal

from msgspec import Struct

from runcard.ledger.shell.options import names
from runcard.ledger.shell.syntax import UNKNOWN

How = Literal["put", "modify", "delete"]

MAX_LENGTH = 100_000
_MAX_CHOICES = 24

# Source without any of these cannot match a rule below, and is not worth parsing.
_MAY_ACT = re.compile(
    r"open\(|write|remove|unlink|rename|shutil|rmtree|system\(|subprocess|popen|fileinput|\.touch|exec\(|pytest|save"
    r"|\.to_|os\.replace|Path|connect\(|extract|truncate|link|chmod|runpy|urlretrieve"
)
# What a function does to each of its leading arguments.
_FUNCTIONS: dict[str, tuple[How | None, ...]] = {
    **dict.fromkeys(names("os.remove os.unlink shutil.rmtree"), ("delete",)),
    **dict.fromkeys(names("os.rename os.replace os.renames shutil.move"), ("delete", "put")),
    **dict.fromkeys(names("shutil.copy shutil.copy2 shutil.copyfile shutil.copytree"), (None, "put")),
    **dict.fromkeys(names("os.symlink os.link urllib.request.urlretrieve"), (None, "put")),
    **dict.fromkeys(names("os.truncate os.chmod"), ("modify",)),
}
_PATH_METHODS: dict[str, How | Literal["read"]] = {
    "write_text": "put",
    "write_bytes": "put",
    "touch": "put",
    "symlink_to": "put",
    "unlink": "delete",
    "read_text": "read",
    "read_bytes": "read",
}
_SAVERS = names("savefig to_csv to_json to_excel to_parquet to_pickle to_netcdf savetxt savez save save_as writeto")
_OPENERS = names("open io.open codecs.open gzip.open bz2.open zipfile.ZipFile tarfile.open")
_SPAWNERS = names(
    "os.system os.popen subprocess.run subprocess.call subprocess.check_call subprocess.check_output "
    "subprocess.Popen subprocess.getoutput"
)
_SAME_PATH = names("str pathlib.Path pathlib.PurePath os.path.abspath os.path.realpath os.path.join sorted list")
_OPAQUE = names("exec runpy.run_path shutil.unpack_archive")


class PythonAct(Struct, frozen=True):
    """`subject` is a path, or for `run` shell text. `line` is None inside a function, which may run at any time."""

    what: How | Literal["run", "read", "save", "unseen", "chdir"]
    subject: str
    line: int | None


def acts_of(source: str, script: str | None, arguments: list[str]) -> list[PythonAct] | None:
    """What the source would do, in order, or None if it cannot be read."""
    if not _MAY_ACT.search(source):
        return []
    if len(source) > MAX_LENGTH:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source.replace(UNKNOWN, "runcard_unknown"))
        reader = _PythonReader(script, arguments)
        reader.visit(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return reader.acts


class _PythonReader(ast.NodeVisitor):
    def __init__(self, script: str | None, arguments: list[str]) -> None:
        self.acts: list[PythonAct] = []
        self.values: dict[str, list[str]] = {"__file__": [script or UNKNOWN]}
        self.arguments = ["", *arguments]
        self.imported: dict[str, str] = {}
        self.functions: dict[str, ast.FunctionDef] = {}
        self.calls_left = 100
        self.inside_functions = 0

    def visit_Import(self, node: ast.Import) -> None:
        self.imported |= {alias.asname: alias.name for alias in node.names if alias.asname}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}

    def visit_Constant(self, node: ast.Constant) -> None:
        return

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self._bind(target, self._choices(node.value))

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        self._bind(node.target, self._choices(node.iter))
        for statement in node.body + node.orelse:
            self.visit(statement)

    def visit_withitem(self, node: ast.withitem) -> None:
        self.visit(node.context_expr)
        if node.optional_vars:
            self._bind(node.optional_vars, self._choices(node.context_expr))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        """A function with parameters is read where it is called, with the arguments that it gets there."""
        if node.args.args and node.args.args[0].arg not in ("self", "cls") and not node.decorator_list:
            self.functions[node.name] = node
        else:
            self._enter(node, {})

    def _enter(self, function: ast.FunctionDef, given: dict[str, list[str]]) -> None:
        outer = self.values
        self.values = outer | {argument.arg: given.get(argument.arg, [UNKNOWN]) for argument in function.args.args}
        self.inside_functions += 1
        for statement in function.body:
            self.visit(statement)
        self.inside_functions -= 1
        self.values = outer

    def visit_Name(self, node: ast.Name) -> None:
        if function := self.functions.pop(node.id, None):  # Handed to something else, which may call it.
            self._enter(function, {})

    def _bind(self, target: ast.expr, choices: list[str]) -> None:
        for part in ast.walk(target) if isinstance(target, ast.Tuple) else [target]:
            if isinstance(part, ast.Name):
                self.values[part.id] = choices if part is target else [UNKNOWN]

    def _name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value)}.{node.attr}"
        if isinstance(node, ast.Call) and self._name(node.func) == "__import__" and node.args:
            return self._choices(node.args[0])[0]
        return self.imported.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def _act(self, what: How | Literal["read", "save", "chdir"], path: ast.expr, at: ast.Call) -> None:
        line = None if self.inside_functions else at.lineno
        self.acts += (PythonAct(what, each.replace("runcard_unknown", UNKNOWN), line) for each in self._choices(path))

    def visit_Call(self, node: ast.Call) -> None:
        name, given = self._name(node.func), node.args
        for part in (*([] if name in self.functions else [node.func]), *given, *node.keywords):
            self.visit(part)
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        if name in _OPENERS and (path := given[0] if given else keywords.get("file")):
            self._open(path, given[1] if len(given) > 1 else keywords.get("mode"), node)
        elif name in _FUNCTIONS:
            for how, argument in zip(_FUNCTIONS[name], given, strict=False):
                if how:
                    self._act(how, argument, node)
        elif (name in _SPAWNERS or name == "pytest.main") and given:
            text = self._shell_text(given[0])
            self.acts.append(PythonAct("run", f"pytest {text}" if name == "pytest.main" else text, node.lineno))
        elif name in ("fileinput.input", "fileinput.FileInput") and "inplace" in keywords:
            self._act("modify", given[0] if given else keywords.get("files", node), node)
        elif name in ("os.chdir", "sqlite3.connect") and given:
            self._act("chdir" if name == "os.chdir" else "save", given[0], node)
        elif name in _OPAQUE or name.endswith(".extractall"):
            self.acts.append(PythonAct("unseen", name, node.lineno))
        elif function := self.functions.get(name):
            self.calls_left -= 1
            if self.calls_left >= 0 and self.inside_functions < 4:
                passed = {p.arg: self._choices(a) for p, a in zip(function.args.args, given, strict=False)}
                self._enter(function, passed | {key: self._choices(value) for key, value in keywords.items() if key})
        elif isinstance(node.func, ast.Attribute):
            self._method(node.func.attr, node.func.value, node)

    def _method(self, method: str, owner: ast.expr, node: ast.Call) -> None:
        mode = node.args[0] if node.args else next((k.value for k in node.keywords if k.arg == "mode"), None)
        if method in _PATH_METHODS:
            self._act(_PATH_METHODS[method], owner, node)
        elif method == "open" and mode and re.fullmatch(r"[rwaxbt+]{1,3}", self._choices(mode)[0]):
            self._open(owner, mode, node)
        elif method in ("rename", "replace") and len(node.args) == 1 and UNKNOWN not in self._choices(owner)[0]:
            self._act("delete", owner, node)
            self._act("put", node.args[0], node)
        elif method in _SAVERS and node.args and self._choices(node.args[0]) != [UNKNOWN]:
            self._act("save", node.args[0], node)

    def _open(self, path: ast.expr, mode: ast.expr | None, node: ast.Call) -> None:
        letters = set(self._choices(mode)[0].partition(":")[0]) if mode else {"r"}
        self._act("put" if letters & {"w", "x"} else "modify" if letters & {"a", "+", UNKNOWN} else "read", path, node)

    def _shell_text(self, node: ast.expr) -> str:
        if isinstance(node, ast.List | ast.Tuple):
            words = [self._choices(element)[0] for element in node.elts]
        elif len(words := self._choices(node)) == 1:
            return words[0]
        return " ".join(word if UNKNOWN in word else shlex.quote(word) for word in words)

    def _joined(self, parts: list[ast.expr], separator: str) -> list[str]:
        choices = self._choices(parts[0]) if parts else ["."]
        for part in parts[1:]:
            rest = self._choices(part)
            choices = [posixpath.join(a, b) if separator else a + b for a in choices for b in rest][:_MAX_CHOICES]
        return [choice if len(choice) < 1000 else UNKNOWN for choice in choices]

    def _choices(self, node: ast.expr) -> list[str]:
        """The strings or paths that an expression can be. A collection stands for its members."""
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id=name):
                return self.values.get(name, [UNKNOWN])
            case ast.List(elts=members) | ast.Tuple(elts=members) | ast.Set(elts=members) if members:
                return [choice for member in members[:_MAX_CHOICES] for choice in self._choices(member)][:_MAX_CHOICES]
            case ast.BinOp(left=left, op=ast.Div() | ast.Add() as operator, right=right):
                return self._joined([left, right], "/" if isinstance(operator, ast.Div) else "")
            case ast.JoinedStr(values=parts):
                return self._joined(parts, "")
            case ast.FormattedValue(value=inner) | ast.Attribute(value=inner, attr="name"):
                choices = self._choices(inner)
                return choices if isinstance(node, ast.FormattedValue) or choices[0][:5] == "/tmp/" else [UNKNOWN]
            case ast.Attribute(value=inner, attr="parent"):
                return [posixpath.dirname(path) or UNKNOWN for path in self._choices(inner)]
            case ast.Attribute() if self._name(node) == "sys.executable":
                return ["python"]
            case ast.Subscript(value=inner, slice=ast.Constant(value=int(at))) if self._name(inner) == "sys.argv":
                return self.arguments[at : at + 1] or [UNKNOWN]
            case ast.Call():
                return self._returned(node)
            case _:
                return [UNKNOWN]

    def _returned(self, node: ast.Call) -> list[str]:
        name = self._name(node.func)
        if name in _SAME_PATH or name in ("glob.glob", "glob.iglob"):
            return self._joined(node.args, "/")
        if name.startswith("tempfile."):
            return ["/tmp/temporary"]
        if name in ("os.getcwd", "pathlib.Path.cwd"):
            return ["."]
        if name == "os.path.dirname" and node.args:
            return [posixpath.dirname(path) or UNKNOWN for path in self._choices(node.args[0])]
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("resolve", "absolute", "joinpath", "glob"):
            return self._joined([node.func.value, *node.args], "/")
        return [UNKNOWN]
