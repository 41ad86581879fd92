"""How each runner writes its results. To add one, describe it in its language's module and list it there."""

from . import cargo, go, javascript, jvm, native, pytest, scripting, wrappers

_WITH_OWN_FOLD = (pytest.FORMAT, go.FORMAT, cargo.FORMAT)
FORMATS = (*_WITH_OWN_FOLD, *scripting.FORMATS, *javascript.FORMATS, *jvm.FORMATS, *native.FORMATS)
WRAPPERS = wrappers.FORMATS
