"""The names of people and tracks, as users type them into a CSV file."""

import unicodedata


def fold_name(name: str) -> str:
    """The same for spellings that differ only in case, spacing or how an accent is encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
