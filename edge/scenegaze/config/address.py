"""Which kind of camera a source's text names."""

import re

_KINDS = {
    "stream": r"(?:rtsps?|https?)://.*",
    "v4l2": r"\d|/dev/(?:video\d+|v4l/.*)",
    "rpicam": r"rpicam(?::\d)?",
    "argus": r"argus(?::\d)?",
    "gst": r"gst:.*",
    "unknown": r"\w+://.*|\$\{\w+\}",  # or wholly a secret
}


def camera_kind(source: str) -> str | None:
    """None for a file or a folder."""
    return next((k for k, form in _KINDS.items() if re.fullmatch(form, source, re.I | re.S)), None)


def is_live(source: str) -> bool:
    return camera_kind(source) is not None
