"""The pictures that the `image` column of a CSV file names."""

from pathlib import Path

import cv2
import numpy as np

from scenegaze.base.csv_table import Table
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.limits import MAX_SIDE_PX
from scenegaze.sources.images import read_picture

_MAX_BYTES = 100 << 20
_LONGEST_PX = 2560  # larger pictures are shrunk: nothing here looks that closely


class Images:
    """Paths are relative to the file. Every one is checked before any is read."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._paths = [self._path(row, name) for row, name in enumerate(table.columns["image"])]

    def _path(self, row: int, name: str) -> Path:
        for spelling in name, name.replace("\\", "/"):  # as saved on Windows
            if (path := self._table.path.parent / spelling).is_file():
                return path
        raise self._error(row, "is not there; give its path from that file's folder")

    def _error(self, row: int, fault: str) -> ScenegazeError:
        table = self._table
        name = table.columns["image"][row]
        return ScenegazeError(f"{table.path}, line {table.lines[row]}: the image '{name}' {fault}")

    def read(self, row: int) -> np.ndarray:
        path = self._paths[row]
        if path.stat().st_size > _MAX_BYTES:
            raise self._error(row, f"is over {_MAX_BYTES >> 20} MB; shrink it")
        if (image := read_picture(path)) is None:
            limit = f"of at most {MAX_SIDE_PX} pixels a side"
            raise self._error(row, f"cannot be read; save it as a JPEG or PNG {limit}")
        if (shrink := max(image.shape) / _LONGEST_PX) > 1:
            size = [max(1, round(length / shrink)) for length in image.shape[1::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return image
