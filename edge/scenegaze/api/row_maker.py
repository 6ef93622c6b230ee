"""What `Gaze` and `directions` share: a pipeline, and the rows of its results."""

from msgspec.structs import replace

from scenegaze.api.settings import FileName, path_text
from scenegaze.api.table import Row, rows_of
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.config.schema import Config
from scenegaze.formats.bundle import Bundle
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels, load_models, load_models_with
from scenegaze.pipeline.pipeline import Pipeline


def _load(config: Config, bundle: Bundle | FileName | None) -> LoadedModels:
    if isinstance(bundle, Bundle):
        return load_models_with(config, bundle)
    if bundle is not None:
        config = replace(config, bundle=path_text("bundle", bundle))
    return load_models(config)


class RowMaker:
    def __init__(self, config: Config, bundle: Bundle | FileName | None) -> None:
        try:
            self.pipeline = Pipeline(_load(config, bundle))
        except OSError as error:
            raise ScenegazeError(describe_error(error)) from None
        self._counter = AttentionCounter(config, Clock(0, False)) if config.target else None

    def rows(self, result: FrameResult, t: float) -> list[Row]:
        """Give it each result once, in order. `t` is the time that the rows will have."""
        looking = {}
        if self._counter:
            self._counter.update(result)
            looking = self._counter.looking
        return rows_of(replace(result.record, t=t), looking)
