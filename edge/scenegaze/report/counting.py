"""How a summary's people were counted, and what it means when that changes."""

from typing import NamedTuple


class Counting(NamedTuple):
    """The fields of a `Summary` that stay the same from one interval to the next."""

    run: str
    site: str
    camera: str
    target: str | None
    timezone: str
    config_revision: str
    bundle: str | None
    finder: str
    rule: int
    settings: str | None
    shape: str | None

    @property
    def config(self) -> tuple[str, str]:
        """One config of one run. Its targets do not change."""
        return self.run, self.config_revision


def counting_changes(old: Counting, new: Counting) -> list[str]:
    """What changed, of all that can alter the figures though people behave the same."""
    shape = "the targets" if new.target is None else "the target's shape"
    changed = {
        "the bundle": old.bundle != new.bundle,
        "the finder in use": old.finder != new.finder,
        "the counting rule": old.rule != new.rule,
    }
    if old.shape and new.shape:
        changed |= {"the settings for counting": old.settings != new.settings}
        changed |= {shape: old.shape != new.shape}
    else:  # the first release does not record which settings changed, so any may matter
        changed |= {"the config": old.config_revision != new.config_revision}
    return [name for name, differs in changed.items() if differs]
