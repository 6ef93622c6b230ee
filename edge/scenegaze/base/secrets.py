"""Passwords: taken from the environment or a file."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import quote, unquote

from scenegaze.base.errors import ScenegazeError
from scenegaze.base.redaction import USER_INFO, hide, hide_passwords_in

_REFERENCE = re.compile(r"\$\{(\w+)\}")
# Only a value in quotes can have a comment after it, as a bare one may hold a #.
_LINE = re.compile(
    r"""^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*(["'])?(.*?)(?(2)\2(?:[ \t]+#.*)?)[ \t]*$""", re.M
)
_IN_QUERY = re.compile(r"(?<==)\$\{\w+\}")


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
    """Like `expand`, with each secret escaped so that any character may be in it."""
    if _REFERENCE.fullmatch(source):
        source = expand(source, secrets_file)
    if not source.lower().startswith("gst:"):
        return _expand_word(source, secrets_file)
    try:
        words = shlex.split(source.partition(":")[2])
    except ValueError:
        raise ScenegazeError("the gst: pipeline has a quotation mark that is not closed") from None
    return "gst:" + shlex.join(_expand_word(word, secrets_file) for word in words)


def _expand_word(word: str, secrets_file: str | None) -> str:
    if typed := USER_INFO.search(word):
        user, password = (
            expand(part, secrets_file) if _REFERENCE.search(part) else unquote(part)
            for part in typed.groups()
        )
        hide(password)
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@"
        word = word[: typed.start()] + login + word[typed.end() :]
    start, mark, address = word.partition("://")
    address = _IN_QUERY.sub(lambda name: quote(expand(name[0], secrets_file), safe=""), address)
    word = expand(start + mark + address, secrets_file)
    hide_passwords_in(word)
    return word
