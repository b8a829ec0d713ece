"""From a path to bytes, and from bytes to text."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path

from lpdsl.core.errors import ModelError, did_you_mean
from lpdsl.core.paths import located


def shown_path(path: Path) -> str:
    """A path as messages give it: from the current folder, where it lies inside."""
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def read_bytes(path: Path) -> bytes:
    """The file at exactly this path. Libraries get the bytes, since they would follow URLs and patterns."""
    try:
        return located(path).read_bytes()
    except FileNotFoundError:
        raise ModelError(f"there is no file {shown_path(path)}", None, _advice(path)) from None
    except (OSError, ValueError) as error:
        cause = (
            "it is a folder" if isinstance(error, IsADirectoryError) else getattr(error, "strerror", error)
        )
        raise ModelError(f"cannot read {shown_path(path)}: {cause}") from None


def _advice(missing: Path) -> str | None:
    if any(re.fullmatch(r"[a-z][a-z0-9]+:", part) for part in missing.parts):
        return "lpdsl never opens a URL; download the file and give its path"
    if "*" in missing.name:
        return "a path names one file; patterns are not expanded"
    try:
        return did_you_mean(missing.name, (entry.name for entry in missing.parent.iterdir()))
    except OSError:
        return f"there is no folder {shown_path(missing.parent)}"


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Text in the given encoding, else by its byte-order mark, else as UTF-8, else as Windows-1252."""
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        known = 'common ones are "utf-8", "cp1250", "cp1251", "cp1252", "shift_jis" and "gbk"'
        raise ModelError(f'there is no encoding "{encoding}"', None, known) from None
    except ValueError as error:
        if encoding:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise ModelError(f'{name}, line {line}, is not in the encoding "{encoding}"') from None
        from bs4 import UnicodeDammit

        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    if text.count("\0", 0, 4096) > min(len(text), 4096) // 4 or text.startswith("PK\x03\x04"):
        raise ModelError(f"{name} is not a text file", None, "save it as UTF-8 text")
    return text.removeprefix("\ufeff")


def read_text(path: str | os.PathLike[str]) -> str:
    """A text file, with composed accents and `\\n` for every line end."""
    text = decode(read_bytes(Path(path)), shown_path(Path(path)))
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
