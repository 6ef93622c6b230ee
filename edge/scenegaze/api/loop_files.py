"""The files that `run` and `analyze` write beside the records."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from scenegaze.api.table_file import table_file
from scenegaze.daemon.loop import Loop


@contextmanager
def writing(loop: Loop, table: Path | None, overlay: Path | None) -> Iterator[None]:
    """Run the loop within it. The caller has checked that both files may be written."""
    with ExitStack() as stack:
        if table:
            writer = stack.enter_context(table_file(table, loop.config))
            loop.add_consumer(lambda result: writer.write(result.record, loop.counter.looking))
        if overlay:
            from scenegaze.sinks.overlay_video import OverlayVideo  # PyAV is slow to load

            video = stack.enter_context(OverlayVideo(overlay, loop.source.fps))
            loop.add_consumer(
                lambda result: video.write(result, loop.config, loop.counter.looking), pictures=True
            )
        yield
