"""How each runner writes its results. To add one, describe it in its language's module and list it there."""

from . import cargo, go, javascript, jvm, native, pytest, python, scripting, wrappers

FORMATS = (
    pytest.FORMAT,
    go.FORMAT,
    cargo.FORMAT,
    *python.FORMATS,
    *javascript.FORMATS,
    *jvm.FORMATS,
    *native.FORMATS,
    *scripting.FORMATS,
)
WRAPPERS = wrappers.FORMATS
