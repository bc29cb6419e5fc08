"""The room that is kept free on a disk."""

import shutil
from errno import ENOSPC
from pathlib import Path

_MOST_SPARE_BYTES = 256 << 20


def require_room(folder: Path, size: int) -> None:
    """A database on the same disk needs room to record a deletion, or nobody could make room again."""
    disk = shutil.disk_usage(folder)
    if disk.free - size < min(disk.total // 20, _MOST_SPARE_BYTES):
        raise OSError(ENOSPC, f"The disk that holds {folder} is nearly full")
