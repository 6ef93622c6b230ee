"""`directions`: the table of a whole video, in one call."""

from contextlib import closing

import numpy as np

from scenegaze.api.row_maker import RowMaker
from scenegaze.api.settings import FileName, Settings, path_text, read_settings
from scenegaze.api.table import as_columns
from scenegaze.formats.bundle import Bundle
from scenegaze.sources.opening import open_stored


def directions(
    video: FileName,
    bundle: Bundle | FileName | None = None,
    config: Settings = None,
    *,
    fps: float | None = None,
) -> dict[str, np.ndarray]:
    """A row for each person and frame of a video or a folder, as parallel arrays by name, which
    `pandas.DataFrame` takes. `bundle` and `config` are as for `Gaze`; `fps` is the true rate of
    footage that states none, or a wrong one."""
    settings = read_settings(config, {"source": path_text("video", video), "fps": fps})
    with closing(open_stored(settings)) as source:
        maker = RowMaker(settings, bundle)
        results = maker.pipeline.run(source)
        return as_columns(row for each in results for row in maker.rows(each, each.record.t))
