"""The one rule for every file that a command writes.

A job that is done again replaces its own earlier output. Anything else needs `--force`, and the
command's own input is never replaced.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from scenegaze.base.errors import require

_MARK_WITHIN_BYTES = 4096


def require_writable(
    path: Path,
    kind: str,
    is_own: Callable[[Path], bool],
    others: Iterable[Path | str | None],
    force: bool,
) -> None:
    """Call it before the work starts. `kind` names the output, as in "an overlay"; `is_own` tells
    whether a file is one. `others` are the command's inputs and its other outputs."""
    require(not path.is_dir(), f"{path} is a folder; give a file's name")
    for other in map(Path, filter(None, others)):
        same = path.samefile(other) if path.exists() and other.exists() else False
        require(
            not same and path.resolve() != other.resolve(),
            f"this command also reads or writes {path}; give {kind} another name",
        )
    if path.is_file() and path.stat().st_size and not force:
        require(
            is_own(path),
            f"{path} exists and is not {kind}; give another name, or --force to replace it",
        )


def marked(mark: bytes) -> Callable[[Path], bool]:
    """An `is_own` for outputs that have `mark` near their start."""

    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(_MARK_WITHIN_BYTES)

    return is_own
