"""Changes the shapes in a config's text, and leaves every other byte as it was typed.

tomlkit is given one table at a time. Given the whole file, it would gather tables of one name
together, and delete a table along with the comments that introduce the next.
"""

import re
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import tomlkit
from tomlkit.items import AoT, Array, Table

from scenegaze.base.errors import require

_HEADER = re.compile(r"^[ \t]*\[", re.M)
_NEWLINE = re.compile(r"\r\n?|\n")
_REMARK = re.compile(r"[ \t]*(#.*)?\n?")


class Edit(NamedTuple):
    """`place` is where the shape stood in the file, and `corners` where each corner of its polygon
    stood in that. What is new has None. Without `corners`, the corners are in their old order."""

    place: int | None
    shape: msgspec.Struct
    corners: Sequence[int | None] | None = None


@dataclass(eq=False)
class _Block:
    """A header with its keys, and then the comments and blank lines up to the next header."""

    body: str
    tail: str

    @property
    def name(self) -> str:
        """Empty for the keys at the top of the file."""
        return next(iter(tomlkit.parse(self.body))) if _HEADER.match(self.body) else ""


def _blocks(text: str) -> list[_Block]:
    starts = [0]
    for header in _HEADER.finditer(text):
        try:
            msgspec.toml.decode(text[starts[-1] : header.start()])
            starts.append(header.start())
        except msgspec.DecodeError:  # that bracket is inside an array or a string
            continue
    blocks = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        lines = re.findall(r"[^\n]*\n|[^\n]+", text[start:end])
        keep = len(lines)
        while keep and _REMARK.fullmatch(lines[keep - 1]):
            keep -= 1
        blocks.append(_Block("".join(lines[:keep]), "".join(lines[keep:])))
    return blocks


def _spelled(table: Mapping[str, Any], key: str) -> str:
    """The key as the user typed it, since the config takes any case, and - for _."""
    return next((typed for typed in table if typed.lower().replace("-", "_") == key), key)


def _set_items(array: Array, items: list[Any], origins: Sequence[int | None] | None = None) -> None:
    """Item by item, so that each keeps its comment, and a number that is unchanged its spelling.
    `origins` gives each item's old place."""
    if origins is None:
        origins = [k if k < len(array) else None for k in range(len(items))]
    kept = [k for k in range(len(array)) if k in origins]
    require(
        len(origins) == len(items) and kept == [k for k in origins if k is not None],
        "the page's corners are not those of the file; reload the page",
    )
    for k in reversed(range(len(array))):
        if k not in kept:
            del array[k]
    for k, (item, origin) in enumerate(zip(items, origins, strict=True)):
        if origin is None:
            array.insert(k, item)
        elif isinstance(item, list):
            _set_items(array[k], item)
        elif array[k] != item:
            array[k] = item


def _update(table: MutableMapping[str, Any], old: object, edit: Edit) -> Any:
    """Sets only what has changed. With no `old`, defaults are left out."""
    for field in sorted(msgspec.structs.fields(edit.shape), key=lambda field: field.name != "name"):
        value, key = getattr(edit.shape, field.name), _spelled(table, field.name)
        if value != getattr(old, field.name, field.default):
            value = msgspec.json.decode(msgspec.json.encode(value))
            if value is None:
                del table[key]
            elif isinstance(typed := table.get(key), Array):
                _set_items(typed, value, edit.corners if field.name == "polygon" else None)
            else:
                table[key] = value
    return table


def _edit_array(array: Array, old: Sequence[msgspec.Struct], edits: Sequence[Edit]) -> None:
    """For shapes that were typed as `target = [{...}, {...}]`."""
    kept = {edit.place: edit for edit in edits}
    for index in reversed(range(len(old))):
        if index in kept:
            _update(array[index], old[index], kept[index])
        else:
            del array[index]
    for edit in edits:
        if edit.place is None:
            array.append(_update(tomlkit.inline_table(), None, edit))


def _edit_tables(
    blocks: list[_Block], kind: str, old: Sequence[msgspec.Struct], edits: Sequence[Edit]
) -> None:
    own = [block for block in blocks if block.name.lower() == kind]
    name, kept = own[0].name if own else kind, {edit.place: edit for edit in edits}
    for index, block in enumerate(own):
        if index not in kept:
            block.body, block.tail = "", block.tail.removeprefix("\n")
        elif kept[index].shape != old[index]:
            document = tomlkit.parse(block.body)
            table = next(iter(document.values()))
            _update(table[0] if isinstance(table, AoT) else table, old[index], kept[index])
            block.body = document.as_string()
    added = [
        f"[[{name}]]\n" + tomlkit.dumps(_update({}, None, edit))
        for edit in edits
        if edit.place is None
    ]
    if not added:
        return
    last = own[-1] if own else blocks[-1]
    if last.name == name and isinstance(tomlkit.parse(last.body)[name], Table):
        last.body = re.sub(r"\[.*?\]", r"[\g<0>]", last.body, count=1)  # [target] to [[target]]
    # Comments straight after a table are its own. After a gap, they introduce the next one.
    gap = re.search(r"^[ \t]*\n", last.tail, re.M)
    cut = len(last.tail) if last is blocks[-1] else gap.start() if gap else 0
    last.tail, rest = last.tail[:cut], last.tail[cut:]
    place = blocks.index(last) + 1
    if "".join(block.body + block.tail for block in blocks[:place])[-2:] not in ("", "\n\n"):
        last.tail += "\n"
    if rest[:1] != "\n" and place < len(blocks):
        rest = "\n" + rest
    blocks.insert(place, _Block("\n".join(added), rest))


def rewrite(text: str, kind: str, old: Sequence[msgspec.Struct], edits: Sequence[Edit]) -> str:
    """`old` is what `text` holds under the key `kind`. What `edits` leaves out is deleted."""
    if [(edit.place, edit.shape) for edit in edits] == list(enumerate(old)):
        return text
    newline = next(iter(_NEWLINE.findall(text)), "\n")
    text = _NEWLINE.sub("\n", text)
    blocks = _blocks(text if text[-1:] in ("", "\n") else text + "\n")
    top = tomlkit.parse(blocks[0].body)
    if (key := _spelled(top, kind)) in top:
        if not isinstance(top[key], Array):
            alone, top[key] = top[key].unwrap(), tomlkit.array()
            top[key].append(alone)
        _edit_array(top[key], old, edits)
        blocks[0].body = top.as_string()
    else:
        _edit_tables(blocks, kind, old, edits)
    return "".join(block.body + block.tail for block in blocks).replace("\n", newline)
