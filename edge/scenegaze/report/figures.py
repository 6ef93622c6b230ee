"""The totals of any stretch of time, and what may be said of them."""

from collections.abc import Iterable
from typing import NamedTuple

from scenegaze.base.intervals import Measured, wilson

# With fewer judged visits, a conversion's interval can be over 35 points wide.
ENOUGH_VISITS = 30


class Figures(NamedTuple):
    """The seconds that were observed and judged, then the fields of `attention.totals.Totals`."""

    observed_s: float = 0.0
    judged_s: float = 0.0
    impressions: int = 0
    judged: int = 0
    watchers: int = 0
    dwell_s: float = 0.0
    attention_s: float = 0.0
    set_aside: int = 0
    unsynced: int = 0  # records whose time may be wrong

    @property
    def was_observed(self) -> bool:
        """If not, the impressions are unknown, and not 0."""
        return bool(self.observed_s or self.impressions or self.set_aside)

    @property
    def was_judged(self) -> bool:
        """If not, the watchers are unknown, and not 0."""
        return bool(self.judged_s or self.judged)

    @property
    def conversion(self) -> Measured | None:
        return wilson(min(self.watchers, self.judged), self.judged) if self.judged else None

    @property
    def too_few(self) -> bool:
        return self.judged < ENOUGH_VISITS


def summed(all_figures: Iterable[Figures]) -> Figures:
    return Figures(*map(sum, zip(*all_figures, strict=True)))
