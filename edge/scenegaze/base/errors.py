"""The error that users see, and the array check behind most of them."""

import errno

import numpy as np

from scenegaze.base.redaction import redact

_REMEDIES = {
    errno.ENOSPC: "free some space",
    errno.EDQUOT: "free some space",
    errno.EACCES: "check its owner; on a board, join the group scenegaze and log in again",
    errno.EROFS: "check the card or disk, and mount it for writing",
}


class ScenegazeError(ValueError):
    """Bad input, with a message that names the cause and the remedy."""


def describe_error(error: Exception) -> str:
    """The cause and any remedy, without passwords."""
    if isinstance(error, OSError) and error.errno and (error.filename or error.errno in _REMEDIES):
        where = f"{error.filename}: " if error.filename else ""
        return redact(f"{where}{error.strerror}; {_REMEDIES.get(error.errno, 'check that path')}")
    return redact(str(error))


def require(condition: object, message: str) -> None:
    if not condition:
        raise ScenegazeError(message)


def require_array(name: str, array: np.ndarray, dtype: type, shape: tuple[int | None, ...]) -> None:
    """Checks an array's type, shape (None is any length) and that its numbers are finite."""
    if array.ndim != len(shape) or any(
        want not in (None, have) for want, have in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("N" if n is None else str(n) for n in shape)
        raise ScenegazeError(f"'{name}' has shape {array.shape}, but must have shape ({wanted})")
    if not issubclass(array.dtype.type, dtype):
        raise ScenegazeError(f"'{name}' holds {array.dtype}, but must hold {dtype.__name__}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0][0]
        raise ScenegazeError(f"'{name}' is NaN or infinite in row {row}; mend or remove that row")
