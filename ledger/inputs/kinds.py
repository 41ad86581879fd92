"""What an ignored file is to a check, going by its path."""

import re

from ..core.caches import in_cache

_SCRATCH_NAME = (
    r"\.(?:log(?:\.\w+)?|pid|sock|lock|tmp|bak|sw[a-p]|py[co]|tsbuildinfo|prof|cache)$|~$|(?:^|/)nohup\.out$"
    r"|\.(?:db|sqlite3?|duckdb|rdb|mv\.db)(?:[-.](?:wal|shm|journal))?$"
)
_SCRATCH_FOLDER = r"(?:^|/)(?:\.?(?:logs?|te?mp)|(?:[^/]*[._-])?cache|\.(?:idea|vscode|vite|nx|direnv))/"
_SETTINGS = (
    r"(?:^|/)(?:\.env(?:\.(?!example|sample|template)[\w.]+)?|conftest\.py|\.?pytest\.(?:ini|toml)|sitecustomize\.py"
    r"|local_settings\.py|settings_local\.py|go\.work|\.mocharc\.\w+|(?:jest|vitest)\.config\.\w+|phpunit\.xml)$"
)
BUILD_FOLDERS = ("dist", "build", "out", "target", "vendor")


def is_scratch(path: str) -> bool:
    """Logs, caches and scratch databases change all day, and no result depends on them."""
    return in_cache(path) or re.search(f"{_SCRATCH_NAME}|{_SCRATCH_FOLDER}", path) is not None


def is_settings(path: str) -> bool:
    """Tools look for these by name, so one that appears may change a result too."""
    return re.search(_SETTINGS, path) is not None and not is_scratch(path)
