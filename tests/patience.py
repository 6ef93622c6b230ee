"""Lengthens the product's own time limits, which a busy machine overruns now and then.

It is for tests that are about something else. As a script, it is `scenegaze` with longer limits.
"""

import sys
from importlib import import_module

# By what it is that may be late.
_LIMITS = {
    "camera": [
        "sources.stream_feed._OPEN_S",
        "sources.stream_feed._READ_S",
        "sources.process_feed._START_S",
        "sources.process_feed._FRAME_S",
        "sources.process_feed._STOP_S",
        "sources.live._LATE_S",
        "sources.live._STUCK_S",
    ],
    "frame": [
        "daemon.loop._SILENT_S",
        "daemon.service._PICTURES_S",
        "daemon.service._PICTURE_WAIT_S",
        "fleet.board.status._STALE_S",
        "fleet.board.install._TRIAL_S",
    ],
    "sink": [
        "sinks.mqtt.broker._ANSWER_S",
        "sinks.fanout._CLOSE_S",
        "sinks.fanout._SWAP_S",
        "sinks.fanout._DISK_S",
        "sinks.mqtt.sink._FILE_CLOSE_S",
    ],
}
_PATIENCE_S = 90  # more than a test waits, so that no limit ends a wait that should fail


def be_patient(monkeypatch, *kinds):
    """Here, and in the commands that the test starts. With no `kinds`, for all of them."""
    kinds = kinds or tuple(_LIMITS)
    _lengthen(kinds, monkeypatch.setattr)
    monkeypatch.setattr("builders.MAIN", [__file__, ",".join(kinds)])


def _lengthen(kinds, change):
    for limit in (limit for kind in kinds for limit in _LIMITS[kind]):
        module, _, name = f"scenegaze.{limit}".rpartition(".")
        change(import_module(module), name, _PATIENCE_S)


if __name__ == "__main__":
    from scenegaze.cli.main import main

    _lengthen(sys.argv[1].split(","), setattr)
    sys.exit(main(sys.argv[2:]))
