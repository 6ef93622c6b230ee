"""Keeps passwords out of every message."""

import re
from urllib.parse import quote

# Passwords as typed may hold @, / and #, so the last @ ends one, unless it follows a port and is
# in a query.
USER_INFO = re.compile(r"(?<=://)([^/:\s]*):(?!\d+/[^@\s]*\?\w+=)(.*)@")
_MISTYPED = re.compile(r"(?<=\w):[^\s/]\S*@")  # the same in an address whose :// is wrong
_ASSIGNED = re.compile(r"""((?:pas\w*|ps?wd?|token|key|secret|auth)=)("[^"]*"|[^&\s]+)""", re.I)
_SHORTEST = 4  # a shorter password would blot out parts of ordinary words and numbers

_hidden: set[str] = set()


def hide(secret: str) -> None:
    if len(secret) >= _SHORTEST:
        _hidden.update((secret, quote(secret, safe="")))


def hide_passwords_in(source: str) -> None:
    for _, secret in _ASSIGNED.findall(source) + USER_INFO.findall(source):
        hide(secret.strip('"'))


def redact(text: str) -> str:
    """Also within a word, since an address or an escape can put letters right beside a secret."""
    for secret in sorted(_hidden, key=len, reverse=True):
        text = text.replace(secret, "***")
    text = _MISTYPED.sub(":***@", USER_INFO.sub(r"\1:***@", text))
    return _ASSIGNED.sub(r"\1***", text)
