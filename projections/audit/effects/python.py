"""Finds what Python source does to files, from its syntax tree. Nothing is executed."""

import ast
import posixpath
import re
import shlex
import warnings
from itertools import product
from typing import Literal

from msgspec import Struct

from runcard.ledger.shell.options import names
from runcard.ledger.shell.syntax import UNKNOWN

How = Literal["put", "modify", "delete"]

MAX_LENGTH = 100_000
_MAX_CHOICES = 24
_MAX_CALL_DEPTH = 4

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
        for alias in node.names:
            self.imported[alias.asname or alias.name] = f"{node.module}.{alias.name}"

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
        parameters = node.args.args
        is_plain_function = bool(parameters) and parameters[0].arg not in ("self", "cls") and not node.decorator_list
        if is_plain_function:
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
        if function := self.functions.pop(node.id, None):  # The function is passed as a value, so it may be called.
            self._enter(function, {})

    def _bind(self, target: ast.expr, choices: list[str]) -> None:
        if isinstance(target, ast.Name):
            self.values[target.id] = choices
        elif isinstance(target, ast.Tuple):
            for part in ast.walk(target):
                if isinstance(part, ast.Name):
                    self.values[part.id] = [UNKNOWN]

    def _name(self, node: ast.expr) -> str:
        """The dotted name that an expression refers to, with import aliases resolved."""
        if isinstance(node, ast.Name):
            return self.imported.get(node.id, node.id)
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value)}.{node.attr}"
        if isinstance(node, ast.Call) and self._name(node.func) == "__import__" and node.args:
            return self._choices(node.args[0])[0]
        return "?"

    def _act(self, what: How | Literal["read", "save", "chdir"], path: ast.expr, at: ast.Call) -> None:
        line = None if self.inside_functions else at.lineno
        for choice in self._choices(path):
            self.acts.append(PythonAct(what, choice.replace("runcard_unknown", UNKNOWN), line))

    def visit_Call(self, node: ast.Call) -> None:
        name = self._name(node.func)
        if name not in self.functions:
            self.visit(node.func)
        for argument in (*node.args, *node.keywords):
            self.visit(argument)
        self._read_call(name, node)

    def _read_call(self, name: str, node: ast.Call) -> None:
        given = node.args
        if name in _OPENERS:
            path = _argument(node, 0, "file")
            if path:
                self._open(path, _argument(node, 1, "mode"), node)
                return
        if name in _FUNCTIONS:
            for how, argument in zip(_FUNCTIONS[name], given, strict=False):
                if how:
                    self._act(how, argument, node)
        elif name in _SPAWNERS and given:
            self.acts.append(PythonAct("run", self._shell_text(given[0]), node.lineno))
        elif name == "pytest.main" and given:
            self.acts.append(PythonAct("run", f"pytest {self._shell_text(given[0])}", node.lineno))
        elif name in ("fileinput.input", "fileinput.FileInput") and _keyword(node, "inplace"):
            self._act("modify", _argument(node, 0, "files") or node, node)
        elif name == "os.chdir" and given:
            self._act("chdir", given[0], node)
        elif name == "sqlite3.connect" and given:
            self._act("save", given[0], node)
        elif name in _OPAQUE or name.endswith(".extractall"):
            self.acts.append(PythonAct("unseen", name, node.lineno))
        elif name in self.functions:
            self._follow_call(self.functions[name], node)
        elif isinstance(node.func, ast.Attribute):
            self._method(node.func.attr, node.func.value, node)

    def _follow_call(self, function: ast.FunctionDef, node: ast.Call) -> None:
        self.calls_left -= 1
        if self.calls_left < 0 or self.inside_functions >= _MAX_CALL_DEPTH:
            return
        passed = {}
        for parameter, argument in zip(function.args.args, node.args, strict=False):
            passed[parameter.arg] = self._choices(argument)
        for keyword in node.keywords:
            if keyword.arg:
                passed[keyword.arg] = self._choices(keyword.value)
        self._enter(function, passed)

    def _method(self, method: str, owner: ast.expr, node: ast.Call) -> None:
        if method in _PATH_METHODS:
            self._act(_PATH_METHODS[method], owner, node)
        elif method == "open":
            mode = _argument(node, 0, "mode")
            if mode and re.fullmatch(r"[rwaxbt+]{1,3}", self._choices(mode)[0]):
                self._open(owner, mode, node)
        elif method in ("rename", "replace") and len(node.args) == 1 and UNKNOWN not in self._choices(owner)[0]:
            self._act("delete", owner, node)
            self._act("put", node.args[0], node)
        elif method in _SAVERS and node.args and self._choices(node.args[0]) != [UNKNOWN]:
            self._act("save", node.args[0], node)

    def _open(self, path: ast.expr, mode: ast.expr | None, node: ast.Call) -> None:
        letters = {"r"}
        if mode:
            letters = set(self._choices(mode)[0].partition(":")[0])  # tarfile has modes such as `w:gz`.
        if letters & {"w", "x"}:
            self._act("put", path, node)
        elif letters & {"a", "+", UNKNOWN}:
            self._act("modify", path, node)
        else:
            self._act("read", path, node)

    def _shell_text(self, node: ast.expr) -> str:
        if isinstance(node, ast.List | ast.Tuple):
            words = [self._choices(element)[0] for element in node.elts]
        else:
            words = self._choices(node)
            if len(words) == 1:
                return words[0]
        return " ".join(word if UNKNOWN in word else shlex.quote(word) for word in words)

    def _joined(self, parts: list[ast.expr], separator: str) -> list[str]:
        """Each way to join the parts: as a path if the separator is `/`, and as text if it is empty."""
        if not parts:
            return ["."]
        choices = self._choices(parts[0])
        for part in parts[1:]:
            pairs = product(choices, self._choices(part))
            if separator:
                choices = [posixpath.join(start, end) for start, end in pairs]
            else:
                choices = [start + end for start, end in pairs]
            del choices[_MAX_CHOICES:]
        return [choice if len(choice) < 1000 else UNKNOWN for choice in choices]

    def _members(self, members: list[ast.expr]) -> list[str]:
        choices = []
        for member in members[:_MAX_CHOICES]:
            choices += self._choices(member)
        return choices[:_MAX_CHOICES]

    def _choices(self, node: ast.expr) -> list[str]:
        """The strings or paths that an expression can be. A collection stands for its members."""
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id=name):
                return self.values.get(name, [UNKNOWN])
            case ast.List(elts=members) | ast.Tuple(elts=members) | ast.Set(elts=members) if members:
                return self._members(members)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return self._joined([left, right], "/")
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._joined([left, right], "")
            case ast.JoinedStr(values=parts):
                return self._joined(parts, "")
            case ast.FormattedValue(value=inner):
                return self._choices(inner)
            case ast.Attribute(value=inner, attr="name"):  # The `name` of a temporary file is its whole path.
                choices = self._choices(inner)
                return choices if choices[0].startswith("/tmp/") else [UNKNOWN]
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


def _argument(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    """An argument that may be given by position or by keyword."""
    if position < len(call.args):
        return call.args[position]
    return _keyword(call, keyword)


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    for keyword in call.keywords:
        if keyword.arg == name:
            return keyword.value
    return None
