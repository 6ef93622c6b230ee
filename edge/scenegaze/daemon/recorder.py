"""Records while the daemon runs: on its own thread, within a cap, and for as long as allowed."""

import logging
import os
import queue
import shutil
import threading
import time
from pathlib import Path

from scenegaze.base.errors import describe_error, require
from scenegaze.config.paths import is_shared
from scenegaze.config.schema import Config
from scenegaze.formats import recording
from scenegaze.pipeline.collect import Recorder, earlier_method
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.vision.detect.choice import require_method

log = logging.getLogger(__name__)

_CHECK_S = 5.0
_WAITING = 100  # frames; a card that is slower than this loses some
_SPARE_BYTES = 50e6  # left on the disk for bundles and the system
_CLOCKLESS = 1.6e9  # a file dated before this was written by a board that did not know the time
_DAY_S = 86400


class BoardRecorder:
    """Also runs with recording off, if there is a retention period to keep.

    state: "off", "on", or why recording has stopped.
    """

    def __init__(self, folder: Path, config: Config, detector: str, live: bool) -> None:
        self._folder, self._config, self._detector, self._live = folder, config, detector, live
        self.state = "on" if config.record.enabled else "off"
        self.dropped = 0
        self._recorder: Recorder | None = None
        self._skew = time.time() - time.monotonic()
        self._ours: set[Path] = set()
        self._queue: queue.Queue[TrackedFrame | None] = queue.Queue(_WAITING)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, seen: TrackedFrame) -> None:
        try:
            self._queue.put(seen, block=not self._live)
        except queue.Full:
            self.dropped += 1

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        checked_at, seen, running = -_CHECK_S, None, True
        while running:
            try:
                if time.monotonic() - checked_at >= _CHECK_S:
                    checked_at = time.monotonic()
                    self._expire()
                    self._resume()
                try:
                    seen = self._queue.get(timeout=1)
                    running = seen is not None
                except queue.Empty:  # the camera is away, or the picture is not to be trusted
                    seen = None
                if recorder := self._recorder:
                    if seen:
                        recorder.add(seen)
                    elif running:
                        recorder.flush_if_due()
                    else:
                        recorder.close()
                    self._ours.update(recorder.paths)
            except Exception as error:  # the loop would wait for ever for a thread that had died
                self._recorder, state = None, f"stopped: {describe_error(error)}"
                if state != self.state:
                    log.warning("recording has %s", state)
                self.state = state

    def _resume(self) -> None:
        config = self._config
        if not config.record.enabled:
            self.state = "off"
            return
        group = is_shared(self._folder.parent)
        recording.make_folder(self._folder, group)
        require(
            shutil.disk_usage(self._folder).free > _SPARE_BYTES,
            f"the disk of {self._folder} is nearly full; make room",
        )
        used = sum(path.stat().st_size for path in recording.all_files(self._folder))
        room = config.record.max_mb * 1e6 - used
        if self._recorder is None:
            if self.state != "on" and room < config.record.max_mb * 1e6 / 20:
                return
            require_method(earlier_method(self._folder, config), self._detector, str(self._folder))
            self._recorder = Recorder(self._folder, config, self._detector, group)
            self.state = "on"
        self._recorder.room = room
        if not all(path.exists() for path in self._recorder.paths):  # pulled, and then deleted
            self._recorder.close()

    def _expire(self) -> None:
        """Dates that a step of the clock has made wrong are mended first."""
        now, skew = time.time(), time.time() - time.monotonic()
        step, self._skew = skew - self._skew, skew
        files = recording.all_files(self._folder) if self._folder.is_dir() else []
        self._ours &= set(files)
        keep_days = self._config.record.keep_days
        for path in files:
            status = path.stat()
            if abs(step) > 60 and path in self._ours:
                os.utime(path, (now, min(now, status.st_mtime + step)))
            elif not keep_days or not status.st_size:
                continue
            elif status.st_mtime < _CLOCKLESS < now:
                os.utime(path)
            elif now - status.st_mtime > keep_days * _DAY_S:
                if self._recorder and path in self._recorder.paths:
                    self._recorder.close()
                is_last = path == [other for other in files if other.suffix == path.suffix][-1]
                if is_last and path.stem.isdecimal():  # so that no number is used twice
                    path.with_stem(f"{int(path.stem) + 1:06d}").touch(0o640)
                path.unlink()
                log.info("deleted %s, which was over %g days old", path, keep_days)
