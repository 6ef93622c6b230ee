"""`Gaze`: the pipeline, for a program that has its own frames."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from scenegaze.api.arguments import checked_frame, checked_people, checked_time
from scenegaze.api.row_maker import RowMaker
from scenegaze.api.settings import FileName, Settings, read_settings
from scenegaze.api.table import Row
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.source import PictureConfig
from scenegaze.formats.bundle import Bundle
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.sources.shaping import Shaper


class Gaze:
    """Where each person looks, in the frames of one fixed camera. Use it from one thread at a time.

    bundle: from `analyze` or `train`, or its file's name; it replaces the config's.
    config: a config file's name, or a dictionary that is laid out like one.
    """

    def __init__(self, bundle: Bundle | FileName | None = None, config: Settings = None) -> None:
        settings = read_settings(config, {})
        self._maker = RowMaker(settings, bundle)
        self._shaper = Shaper("'frame'", settings.picture)
        self._reshapes = settings.picture != PictureConfig()
        self._times: deque[float] = deque()  # as given, of the frames whose rows are still to come
        self._first_t = self._last_t = 0.0
        self._size: tuple[int, int] | None = None  # of the first frame
        self._has_boxes = False
        self._refusal = ""  # why the pipeline cannot use this view

    def update(
        self,
        frame: np.ndarray,
        t: float,
        xyxy: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> list[Row]:
        """Takes a frame, and returns the rows that are now final, which are of earlier frames.

        frame: (height, width, 3) BGR uint8. t: seconds, later than the last call's.
        xyxy: (N, 4) left, top, right and bottom of each whole person, in pixels, and
        ids: (N,) their distinct whole numbers. Without both, it finds people itself.

        Bad arguments raise ScenegazeError and change nothing.
        """
        require(not self._refusal, self._refusal)
        frame, t = checked_frame(frame), checked_time(t)
        size, has_boxes = (frame.shape[1], frame.shape[0]), xyxy is not None or ids is not None
        given = checked_people(xyxy, ids, size) if has_boxes else None
        require(
            not (has_boxes and self._reshapes),
            "your boxes would not fit a frame that [picture] has changed; turn or stretch the "
            "frames before your tracker sees them, and leave [picture] out",
        )
        if self._size:
            self._require_sequel(size, t, has_boxes)
        frame = self._shaper.shaped(frame)
        if not self._size:
            self._size, self._first_t, self._has_boxes = size, t, has_boxes
        self._last_t = t
        self._times.append(t)
        try:
            # The pipeline's time starts at 0, as a video's does, whatever clock the caller has.
            results = self._maker.pipeline.push(t - self._first_t, frame, given=given)
        except ScenegazeError as error:
            self._refusal = str(error)
            raise
        return self._rows(results)

    def flush(self) -> list[Row]:
        """The rows that were waiting for later frames. More frames may follow."""
        require(not self._refusal, self._refusal)
        return self._rows(self._maker.pipeline.flush())

    def _require_sequel(self, size: tuple[int, int], t: float, has_boxes: bool) -> None:
        if size != self._size:
            raise ScenegazeError(
                f"'frame' has the width and height {size}, and the first had {self._size}; use "
                "one Gaze for each camera"
            )
        if t - self._first_t <= self._last_t - self._first_t:
            raise ScenegazeError(f"'t' is {t}, but must be later than the last, {self._last_t}")
        require(
            has_boxes == self._has_boxes,
            "give 'xyxy' and 'ids' with every frame or with none; empty ones if nobody is there",
        )

    def _rows(self, results: list[FrameResult]) -> list[Row]:
        return [row for each in results for row in self._maker.rows(each, self._times.popleft())]
