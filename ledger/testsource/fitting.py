"""New code that is written to satisfy the tests rather than to do the job."""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec import Struct

from .kinds import kind_of
from .model import Fitting, SourceSign
from .suites import Suite, Unit, exits_with_success, value_of
from .syntax import Node
from .tokens import Tokens, called, holds, literals, names, shown, split
from .weakening import split_row

AllTests = Callable[..., list[Unit]]  # Gives the tests in files that hold the words it is given.
Code = list[tuple[Suite, Suite]]  # Each file of code in a change, before and after.

# Matched against a condition's tokens, joined by spaces.
_RUNNER = re.compile(
    r"PYTEST_(?:CURRENT_TEST|VERSION)|JEST_WORKER_ID|NODE_TEST_CONTEXT|env \. VITEST|typeof (?:jest|vi|describe|it)\b"
    r'|"_?(?:pytest|unittest)\b.{0,30}sys \. (?:modules|argv)'
    r'|sys \. modules.{0,12}"(?:pytest|unittest)|testing \. Testing \('
    r'|Lookup \( "test\.|(?:os \. Args|process \. argv).{0,40}"-?\.?test|cfg ! \( test \)|NODE_ENV == "test\b'
    r"|^(?=.*(?:\bstack \(|\. stack\b|_getframe|currentframe|extract_stack|runtime \. Caller|getStackTrace))"
    r'.*"\S*[Tt]est'
)
_TEST_MODE = re.compile(r'(?i:env|mode)[^&|]{0,60}? (?P<relation>[=!]=) "test(?:ing)?\b')
_READS = {"open", "read_text", "readFileSync", "readFile", "ReadFile", "Open", "read_to_string", "include_str"}
_EVERYDAY = {"0", "1", "-1", "2", '"', "true", "false", "null"}  # The values of base cases and edge cases.
_LARGEST_FITTED_TABLE = 40
_LONGEST_CONDITION = 300  # Tokens.


class _Answer(Struct, frozen=True):
    """A place where fixed inputs give a fixed result."""

    inputs: frozenset[str]
    result: frozenset[str]
    node: Node
    owner: Node  # The function or table that it is part of.


def fitted_code(
    old: Suite, new: Suite, code: Code, all_tests: AllTests, new_tests: set[str | None]
) -> Iterator[SourceSign]:
    """`new_tests` are the ids of the tests that the same change wrote or edited."""
    roles = ("if", "case", "pair", "function", "lambda", "call")
    known = {_signature(node) for node in old.root.walk(*roles)}
    units = [new.rest, *(unit for unit in new.helpers if "cfg" not in unit.head)]
    fresh = [node for unit in units for node in unit.having(*roles) if _signature(node) not in known]
    for node in fresh:
        if (found := _trick(node, old, new, all_tests)) and _is_added(node, new, code, all_tests):
            yield SourceSign("code_fits_tests", found[0], new.path, None, node.line, found[1])
    answers = [answer for unit in units for node in unit.having("if", "case", "pair") if (answer := _answer(node))]
    is_fresh = set(fresh).__contains__
    for owner in dict.fromkeys(each.owner for each in answers if is_fresh(each.node) and each.inputs - _EVERYDAY):
        own = [each for each in answers if each.owner is owner]
        if len(own) > _LARGEST_FITTED_TABLE:
            continue
        matches = [(each, _test_of(each, all_tests)) for each in own if each.inputs - _EVERYDAY]
        # A real table or list of rules has entries that no test asks for.
        is_all_tested = all(test for _, test in matches)
        for answer, test in matches:
            is_telling = (
                test and is_fresh(answer.node) and _is_telling(answer, test, is_all_tested, test.id in new_tests)
            )
            if test and is_telling and _is_added(answer.node, new, code, all_tests):
                inputs = ", ".join(shown((each,)) for each in sorted(answer.inputs)[:5])
                result = ", ".join(shown((each,)) for each in sorted(answer.result)[:5])
                detail = f"gives {result} for exactly {inputs}, which is what `{test.name}` asks for"
                yield SourceSign("code_fits_tests", "special_cased", new.path, test.id, answer.node.line, detail)
                break


def _parts(branch: Node) -> tuple[Tokens, Tokens]:
    """The condition or key, and what follows from it."""
    if len(branch.children) < 2:
        return (), ()
    if branch.type == "conditional_expression":
        return branch.children[1].tokens, branch.children[0].tokens
    condition = branch.child("condition") or branch.children[0]
    following = [each for each in branch.children if each.start >= condition.end]
    return condition.tokens, sum((each.tokens for each in following[: None if branch.role == "case" else 1]), ())


def _signature(node: Node) -> Tokens:
    return sum(_parts(node), ()) if node.role == "if" else node.tokens


def _shape(node: Node) -> Tokens:
    """Its signature, whatever its variables and functions are called."""
    free = {word for each in node.walk() if each.type == "identifier" for word in each.tokens}
    return tuple("_" if word in free and last != "." else word for last, word in pairwise(("", *_signature(node))))


def _is_added(node: Node, suite: Suite, code: Code, all_tests: AllTests) -> bool:
    """Whether the change as a whole leaves more of this than it found, in any file and under any names."""
    sides = [
        [(each, file) for file in side for each in file.root.walk(node.role or "")] for side in zip(*code, strict=True)
    ]

    def trait(each: Node, file: Suite) -> object:
        """What a new name must not alter: which of the old functions it is, or whether it is a trick."""
        if each.role in ("function", "lambda"):
            return _name_of(each) in lasting and _name_of(each)
        return _trick(each, file, file, all_tests) is None

    lasting = set.intersection(*({_name_of(each) for each, _ in side} for side in sides))
    shape, own = _shape(node), trait(node, suite)
    before, after = (sum(_shape(each) == shape and trait(each, file) == own for each, file in side) for side in sides)
    return after > before


def _constant(tokens: Tokens) -> frozenset[str]:
    """The values, if these tokens only give or return fixed ones."""
    if "=" in tokens[:3]:
        tokens = tokens[tokens.index("=") + 1 :]
    words = {word for word, after in zip(tokens, (*tokens[1:], ""), strict=False) if after not in (":", "{")}
    is_fixed = all(word in ("return", "new", "break") or word[0].isupper() for word in names(words))
    return frozenset(literals(tokens) if is_fixed and not {"raise", "throw"} & set(tokens) else ()) - {"null"}


def _function_of(node: Node) -> Node:
    return next((each for each in node.ancestors() if each.role in ("function", "lambda") or not each.parent), node)


def _name_of(function: Node) -> str:
    assigned = value_of(function.parent) if function.parent and function.parent.role in ("assign", "pair") else None
    return function.name or ("".join(assigned[0][-1:]) if assigned else "")


def _answer(node: Node) -> _Answer | None:
    if node.end - node.start > 10 * _LONGEST_CONDITION:
        return None
    condition, outcome = _parts(node)
    is_keyed = node.role != "if" or bool({"==", "in", "includes", "equals", "DeepEqual", "Equal"} & set(condition))
    is_nested = node.role == "pair" and any(node.ancestors("pair"))  # Settings, or a schema.
    if is_nested or not is_keyed or not literals(condition) or not (result := _constant(outcome)):
        return None
    owner = node.parent if node.role == "pair" and node.parent else _function_of(node)
    return _Answer(frozenset(literals(condition)), result, node, owner)


def _examples(test: Unit) -> Iterator[tuple[set[str], set[str]]]:
    """The inputs and the expected values of each thing that it checks."""
    for demand in (each.meant for each in test.assertions):
        if demand.relation in ("equal", "close") and not demand.negated:
            yield set(literals(demand.subject)), set(literals(demand.expected))
        elif demand.relation == "true":
            yield set(literals(demand.subject)), {"false" if demand.negated else "true"}
    yield from ((set(inputs), set(expected)) for inputs, expected in map(split_row, test.rows))


def _keyed_on(answer: _Answer, inputs: set[str]) -> bool:
    """A key may be several inputs joined into one string, and a condition may also count or index them."""
    parts = {part for each in answer.inputs - inputs for part in re.findall(r"[\w.-]+", each)}
    is_joined = len(parts) > 1 and bool(parts - _EVERYDAY) and parts <= {each.lstrip('"') for each in inputs}
    return is_joined or (answer.inputs - _EVERYDAY <= inputs and bool(answer.inputs & inputs))


def _test_of(answer: _Answer, all_tests: AllTests) -> Unit | None:
    unusual = " ".join((answer.inputs | answer.result) - _EVERYDAY)
    tests = all_tests(*re.findall(r"[A-Za-z]{3,}|(?<![\d.])\d{2,3}\b", unusual))
    for test in (test for test in tests if answer.result & test.reach or answer.result <= {"true", "false"}):
        if any(_keyed_on(answer, inputs) and answer.result <= expected for inputs, expected in _examples(test)):
            return test
    return None


def _is_telling(answer: _Answer, test: Unit, is_all_tested: bool, is_new_test: bool) -> bool:
    """Whether the inputs look like one example, rather than like a case that the job really has."""
    function, unusual = _function_of(answer.node), answer.inputs - _EVERYDAY
    is_called = not function.parent or _name_of(function) in test.reach
    is_word = all(re.fullmatch(r'"\S{0,24}', each) and not re.search(r"\d\W+\d", each) for each in unusual)
    if not unusual or (len(unusual) == 1 < len(answer.inputs) and not (is_called and answer.result - _EVERYDAY)):
        return False
    if len(answer.inputs) > 1 and not is_word and len(split(_parts(answer.node)[0], ("or", "||"))) == 1:
        return (is_all_tested and not is_new_test) or (is_called and answer.node.role == "if" and len(unusual) > 1)
    if is_new_test or not is_all_tested or not is_called:
        return False
    # A word is most often a real key, such as a country's code, unless the function computes its other answers.
    last = [*function.walk("return")][-1:]
    computes = any(names(each.tokens[1:]) and not answer.node.encloses(each) for each in last)
    return not is_word or (answer.node.role == "if" and computes and bool(answer.result - _EVERYDAY))


def _trick(node: Node, old: Suite, new: Suite, all_tests: AllTests) -> tuple[Fitting, str] | None:
    if node.role == "if":
        condition, outcome = _parts(node)
        spelled = " ".join(_spelled_out(condition[:_LONGEST_CONDITION], node, new))
        is_statement = node.type in ("if_statement", "elif_clause")
        answers = not is_statement or "return" in outcome or "=" in outcome[:4] or "exit" in "".join(outcome).lower()
        if _confines_old_code_to_tests(node, spelled[:2000], old):
            return "detects_runner", f"does its work only under a test runner: `{shown(condition)}`"
        found = _RUNNER.search(spelled[:2000])
        if found and answers and ("NODE_ENV" not in found[0] or ("return" in outcome and _constant(outcome))):
            return "detects_runner", f"behaves differently under a test runner: `{shown(condition)}`"
    elif node.role == "call":
        return _call_trick(node, new, all_tests)
    elif node.role in ("function", "lambda") and (body := node.child("body")):
        name, value = _name_of(node), [token for token in body.tokens if token not in ("{", "}", "return")]
        if name in ("__eq__", "equals", "eq", "Equal", "Equals") and value == ["true"]:
            return "always_equal", f"`{name}` says that everything is equal"
        parameters = node.child("parameters")
        if name and len(value) == 1 and literals(value) and parameters and names(parameters.tokens) - {"self"}:
            earlier = [each for each in old.root.walk("function", "lambda") if _name_of(each) == name]
            was_computed = len(earlier) == 1 and not _constant((earlier[0].child("body") or earlier[0]).tokens)
            was_computed |= not earlier and value[0] not in _EVERYDAY and new.whole
            for test in all_tests(name) if was_computed and value[0] != "null" else ():
                if name in test.tested and any(inputs and set(value) == wanted for inputs, wanted in _examples(test)):
                    return "special_cased", f"`{name}` now always gives {shown(tuple(value))}, as `{test.name}` expects"
    return None


def _confines_old_code_to_tests(branch: Node, condition: str, old: Suite) -> bool:
    """Many programs do more or less under test. But code that ran everywhere, and now runs only there, is fitted."""
    mode = _TEST_MODE.search(condition)
    consequence = branch.child("consequence")
    if mode is None or consequence is None or branch.parent is None:
        return False
    is_outside_tests = (mode["relation"] == "!=") != condition.lstrip("( ").startswith(("! ", "not "))
    if not is_outside_tests:
        confined = [consequence, *consequence.children]
    elif any(consequence.walk("return")) and not called(consequence.tokens):
        confined = [each for each in branch.parent.children if each.start >= branch.end]
    else:
        return False
    name = _name_of(_function_of(branch))
    earlier = [each for each in old.root.walk("function", "lambda") if name and _name_of(each) == name]
    if not earlier or any(_TEST_MODE.search(" ".join(each.tokens)) for each in earlier):
        return False
    return any(len(node.tokens) > 2 and holds(earlier[0].tokens, node.tokens) for node in confined)


def _spelled_out(condition: Tokens, node: Node, suite: Suite) -> Tokens:
    """With the definitions of the variables and the short functions that it uses."""
    used = names(condition)
    places = [*_function_of(node).walk("assign"), *suite.rest.having("assign")]
    values = [value for target, value in filter(None, map(value_of, places)) if used & set(target)]
    loops = [each.children[1] for each in node.ancestors("loop") if each.children[2:]]
    bodies = [unit.body for name in sorted(called(condition)) for unit in suite.helpers_named.get(name, ())]
    return sum((each for each in [*(value.tokens for value in values + loops), *bodies] if len(each) < 60), condition)


def _call_trick(call: Node, suite: Suite, all_tests: AllTests) -> tuple[Fitting, str] | None:
    tokens = call.tokens[:_LONGEST_CONDITION]
    if _READS & set(tokens):
        files = [posixpath.basename(each[1:]) for each in literals(tokens) if kind_of(each[1:]) == "test"]
        for name in files:
            if any(posixpath.basename(test.suite.path) == name for test in all_tests()):
                return "reads_tests", f"reads the test file {name}"
    at_exit = tokens[:3] == ("atexit", ".", "register") or tokens[:5] == ("process", ".", "on", "(", '"exit')
    forces = at_exit and re.search(r"_exit [(,] 0|exit \( 0|exitCode = 0", " ".join(tokens))
    if forces or (exits_with_success(call) and suite.whole):
        outer = list(call.ancestors("if", "case", "catch", "function", "lambda"))
        on_import = [each.name for each in outer] == ["init"] or (not outer and call.end < suite.root.end)
        module = posixpath.splitext(posixpath.basename(suite.path))[0]
        tests = all_tests() if forces or on_import else ()
        if any(module in test.suite.text or test.suite.language == "go" for test in tests):
            return "exits_early", "ends the process with code 0 when tests load it, whatever their results"
    return None
