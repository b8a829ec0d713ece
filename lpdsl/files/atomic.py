"""Writing a file so that an interrupted write leaves the old one whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lpdsl.core.errors import ModelError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write to, with the same ending, and moves that file to `path` on success.

    Missing folders are made. A link keeps pointing to its file, and a file keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{os.urandom(6).hex()}-{target.name[-50:]}")
    try:
        if target.is_dir():
            raise ModelError(f"cannot write {path}: it is a folder")
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or a device holds nothing to lose, and must not be replaced by a file.
            yield Path(path)
            return
        if target.exists() and not os.access(target, os.W_OK):
            raise ModelError(f"cannot write {path}: it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
