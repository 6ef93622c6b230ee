"""From TOML as people type it to checked settings, with errors that name the key."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.address import is_live

T = TypeVar("T")

_TOO_DEEP = "its tables or lists are nested too deeply for a config"
# The parser's time and memory grow with the square of the number of parts in a dotted key.
_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*{_KEY_PART}[ \t]*){{32}}")
_MOST_KEY_LETTERS = 100  # that are compared with the known keys, and shown
_SLIPS = (
    (r"^```", "delete the lines of backticks"),
    (r"\xa0", "it holds a no-break space, as from a web page; type the line again"),
    (r"[\u2018\u2019\u201c\u201d]", "use straight quotation marks"),
    (r'"[^"]*\\', "put text that holds a backslash in 'single quotation marks'"),
    (r"= *-?\d+,\d+\s*$", "write a decimal point, not a comma"),
    (r"= *(?:True|False|TRUE|FALSE)\b", "write true or false in small letters"),
    (r"^[^=]*= *[^\s\"'\[{]", "text needs quotation marks, and a number has no unit"),
)


def read_toml(text: str, path: Path, kind: type) -> dict[str, Any]:
    """Keys and keywords in lower case, and paths from the file's folder."""
    if not text:
        return {}
    root = inspect.type_info(kind)
    try:
        require(not _LONG_KEY.search(text), _TOO_DEEP)
        return _tidied(msgspec.toml.decode(text), root, "", path.parent, root)
    except RecursionError:
        raise ScenegazeError(f"{path}: {_TOO_DEEP}") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise ScenegazeError(f"{path}: {error}{_advice(text, str(error))}") from None


def _advice(text: str, problem: str) -> str:
    """For the line that the parser names. That is not quoted, as it may hold a password."""
    if not (place := re.search(r"\(at line (\d+)", problem)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    return next((f"; {advice}" for slip, advice in _SLIPS if re.search(slip, line)), "")


def convert(settings: dict[str, Any], kind: type[T], origin: str) -> T:
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace(" | null", "").replace("`", "").partition(" - at $.")
        if re.fullmatch("Expected (float|int|bool), got str", problem):
            problem += "; leave out the quotation marks"
        key = re.sub(r"^(\w+)\[(\d+)\]", lambda m: f"{m[1]} {int(m[2]) + 1}", key)
        raise ScenegazeError(f"{origin}: {key + ': ' if key else ''}{problem}") from None


def _bare(kind: inspect.Type) -> tuple[inspect.Type, bool]:
    """The type without its `| None` and its marks, and whether it is marked as a path."""
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if isinstance(kind, inspect.Metadata):
        return kind.type, "path" in (kind.extra or ())
    return kind, False


def _tidied(value: Any, marked: inspect.Type, where: str, folder: Path, root: inspect.Type) -> Any:
    kind, is_path = _bare(marked)
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields, out = {field.name: field.type for field in kind.fields}, {}
        prefix = where and f"{where}."
        for typed, item in value.items():
            typed = typed[:_MOST_KEY_LETTERS]
            key = typed.lower().replace("-", "_")
            if key not in fields:
                raise ScenegazeError(f"unknown key '{prefix}{typed}'; {_nearest(key, where, root)}")
            require(key not in out, f"'{prefix}{key}' is set twice")
            out[key] = _tidied(item, fields[key], prefix + key, folder, root)
        return out
    if isinstance(kind, inspect.VarTupleType):
        if isinstance(kind.item_type, inspect.StructType) and isinstance(value, dict):
            value = [value]  # [target] for [[target]]
        if isinstance(value, list):
            return [_tidied(item, kind.item_type, where, folder, root) for item in value]
    if isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        words = ", ".join(sorted(map(str, kind.values)))
        require(value.lower() in kind.values, f"{where}: {value!r} is unknown; choose from {words}")
        return value.lower()
    if is_path and isinstance(value, str) and not (where == "source" and is_live(value)):
        return str(folder / os.path.expanduser(value))  # noqa: PTH111 - Path's raises at ~typo
    return value


def _nearest(key: str, where: str, root: inspect.Type) -> str:
    """A close key of the table where it was typed, or else the closest of any table."""
    assert isinstance(root, inspect.StructType)
    tables = {"": ("at the top of the file", root)}
    for field in root.fields:
        kind, heading = _bare(field.type)[0], f"[{field.name}]"
        if isinstance(kind, inspect.VarTupleType):
            kind, heading = kind.item_type, f"[{heading}]"
        if isinstance(kind, inspect.StructType):
            tables[field.name] = f"under {heading}", kind
    places = {
        field.name: place
        for place, table in (*reversed(tables.values()), tables[where])
        for field in table.fields
    }
    own = [] if key in places else [field.name for field in tables[where][1].fields]
    best = (difflib.get_close_matches(key, own, 1) or difflib.get_close_matches(key, places, 1, 0))[
        0
    ]
    return f"did you mean '{best}' {places[best]}?"
