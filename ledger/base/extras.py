"""The libraries that only some features need."""

from importlib import import_module

from .errors import BadInput

_EXTRAS = {"postgres": ("PostgreSQL", "psycopg"), "parquet": ("Parquet", "pyarrow")}


def require(extra: str) -> None:
    purpose, library = _EXTRAS[extra]
    try:
        import_module(library)
    except ImportError:
        raise BadInput(
            f"{purpose} needs {library}, which cannot be imported. Install the extra: "
            f"run `pip install '.[{extra}]'` in runcard's source folder."
        ) from None
