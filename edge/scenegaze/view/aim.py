"""The states of a camera's aim, and what leads from one to another."""

from enum import Enum, auto


class Aim(Enum):
    UNKNOWN = auto()  # the camera has not shown a view yet
    IN_PLACE = auto()
    BLOCKED = auto()  # it shows something else, which may be standing in front of it
    SHIFTED = auto()  # its picture has slid, rolled or zoomed
    MOVED = auto()  # it was blocked or shifted before a restart, so only the user can tell

    @property
    def has_moved(self) -> bool:
        return self in (Aim.BLOCKED, Aim.SHIFTED, Aim.MOVED)

    def after(self, sign: "Sign") -> "Aim":
        return _NEXT[self].get(sign, self)


class Sign(Enum):
    RECOGNISED = auto()  # the fingerprint is the known view's, which allows for a small shift
    ANCHORED = auto()  # the picture lies exactly on an earlier one
    KNOCKED = auto()  # a shift has lasted
    REPLACED = auto()  # another view has lasted
    CONFIRMED = auto()  # by the user


_HOME = dict.fromkeys((Sign.RECOGNISED, Sign.ANCHORED, Sign.CONFIRMED), Aim.IN_PLACE)
_AWAY = {Sign.KNOCKED: Aim.SHIFTED, Sign.REPLACED: Aim.BLOCKED}
_NEXT: dict[Aim, dict[Sign, Aim]] = {
    Aim.UNKNOWN: _HOME | _AWAY,
    Aim.IN_PLACE: _AWAY,
    Aim.BLOCKED: _HOME | _AWAY,
    Aim.SHIFTED: {Sign.ANCHORED: Aim.IN_PLACE, Sign.CONFIRMED: Aim.IN_PLACE},
    Aim.MOVED: {Sign.CONFIRMED: Aim.IN_PLACE},
}
