"""The config's [timeouts]: how long a camera, a broker, a reader or a disk is waited for."""

from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(ge=0.01, le=300)]


class Timeouts(Struct, frozen=True):
    """With the defaults, frames flow within 10 s of a network camera's return."""

    connect_s: Seconds = 5.0  # for a camera or a broker to answer
    frame_s: Seconds = 3.0  # for the next frame, before the camera counts as gone
    close_s: Seconds = 1.0  # at the end, for a reader to take the last records
    disk_s: Seconds = 25.0  # the same for a disk
