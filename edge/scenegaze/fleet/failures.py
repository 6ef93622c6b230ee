"""Turns a failure into one camera's result, so that the others carry on."""

import errno

from scenegaze.errors import ScenegazeError
from scenegaze.secrets import redact

_REMEDIES = {
    errno.ENOSPC: "free some space",
    errno.EDQUOT: "free some space",
    errno.EACCES: "check its owner; on a board, join the group scenegaze and log in again",
    errno.EROFS: "check the card or disk, and mount it for writing",
}


def explain(error: ScenegazeError | OSError) -> str:
    if isinstance(error, OSError) and error.errno:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}; {_REMEDIES.get(error.errno, 'check that path')}"
    return redact(str(error))
