"""Passwords: taken from the environment or a file, and kept out of every message."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from scenegaze.errors import ScenegazeError

_REFERENCE = re.compile(r"\$\{(\w+)\}")
# Only a value in quotes can have a comment after it, as a bare one may hold a #.
_LINE = re.compile(
    r"""^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*(["'])?(.*?)(?(2)\2(?:[ \t]+#.*)?)[ \t]*$""", re.M
)
# Passwords as typed may hold @, / and #, so the last @ before a space ends one.
_USER_INFO = re.compile(r"(?<=://)([^/:\s]*):(.*)@")
_MISTYPED = re.compile(r"(?<=\w):[^\s/]\S*@")  # the same in an address whose :// is wrong
_ASSIGNED = re.compile(r"""((?:pas\w*|ps?wd?|token|key|secret|auth)=)("[^"]*"|[^&\s]+)""", re.I)
_IN_QUERY = re.compile(r"(?<==)\$\{\w+\}")
_SHORTEST = 4  # a shorter password would blot out parts of ordinary words and numbers

_hidden: set[str] = set()


def expand(text: str, secrets_file: str | None) -> str:
    """`text` with each ${NAME} replaced, from the environment or else the file's NAME=value lines.
    From then on, `redact` hides those values."""

    def value(reference: re.Match[str]) -> str:
        name = reference[1]
        found = os.environ.get(name)
        if found is None and secrets_file:
            lines = _LINE.findall(Path(secrets_file).read_text("utf-8-sig", "replace"))
            found = {key: secret for key, _, secret in lines}.get(name)
        if found is None:
            where = secrets_file or "a file that the config names as 'secrets'"
            raise ScenegazeError(f"${{{name}}} is not set; set it in the environment or in {where}")
        hide(found)
        return found

    return _REFERENCE.sub(value, text)


def expand_source(source: str, secrets_file: str | None) -> str:
    """Like `expand`, with a URL's password escaped so that any character may be in it."""
    if _REFERENCE.fullmatch(source):
        source = expand(source, secrets_file)
    is_url = not source.lower().startswith("gst:")
    if is_url and (typed := _USER_INFO.search(source)):
        user, password = (
            expand(part, secrets_file) if _REFERENCE.search(part) else unquote(part)
            for part in typed.groups()
        )
        hide(password)
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@"
        source = source[: typed.start()] + login + source[typed.end() :]
    if is_url:
        source = _IN_QUERY.sub(lambda name: quote(expand(name[0], secrets_file), safe=""), source)
    source = expand(source, secrets_file)
    for _, secret in _ASSIGNED.findall(source) + _USER_INFO.findall(source):
        hide(secret.strip('"'))
    return source


def hide(secret: str) -> None:
    if len(secret) >= _SHORTEST:
        _hidden.update((secret, quote(secret, safe="")))


def redact(text: str) -> str:
    for secret in sorted(_hidden, key=len, reverse=True):
        text = text.replace(secret, "***")
    text = _MISTYPED.sub(":***@", _USER_INFO.sub(r"\1:***@", text))
    return _ASSIGNED.sub(r"\1***", text)
