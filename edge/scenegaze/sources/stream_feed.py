"""One connection to a network camera: a stream, or the address of a snapshot."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice

import av

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.schema import Config
from scenegaze.sources.certificates import tls_options
from scenegaze.sources.decoding import Decoder, Demuxer
from scenegaze.sources.feed import Feed, Sent
from scenegaze.sources.shaping import Shaper

_KEY_FRAME_S = 75.0  # the first picture waits for one, and a thrifty camera sends one a minute
_SNAPSHOT_FPS = 10.0  # unless the config gives a rate
_SNAPSHOT_KEPT_S = 2.0  # for how long a camera may serve one snapshot before it takes the next
_OPTIONS = {
    "rtsp_transport": "tcp",  # lost UDP packets would smear the picture
    "allowed_media_types": "video",
    "analyzeduration": "500000",  # in microseconds; opening takes 5 s otherwise
}
# Left to guess by these endings, FFmpeg would fetch the address again, without our options.
_FORMS = {"jpg": "jpeg_pipe", "jpeg": "jpeg_pipe", "png": "png_pipe"}


def stream_feed(url: str, config: Config, shaper: Shaper) -> Feed:
    scheme, _, rest = url.partition(":")
    url = f"{scheme.lower()}:{rest}"
    is_http, timeouts = url.startswith("http"), config.timeouts
    try:
        options = _OPTIONS | tls_options(url, config.capture.certificate, timeouts.connect_s)
        form = _FORMS.get(url.rpartition(".")[2].lower()) if is_http else None
        connect = partial(Demuxer, url, options, (timeouts.connect_s, timeouts.frame_s), form)
        demuxer = connect()
    except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
        raise ScenegazeError("cannot be opened: it refuses the user name or password") from None
    except (av.FFmpegError, OSError) as error:
        is_late = isinstance(error, av.ExitError | TimeoutError)
        cause = "no answer" if is_late else error.strerror
        raise ScenegazeError(
            f"cannot be opened ({cause}); check its address, password and network"
        ) from None
    with suppress(av.FFmpegError):
        with closing(demuxer):
            is_jpegs = demuxer.container.format.name.endswith("_pipe")
            decoder = Decoder(demuxer, 1 if demuxer.is_pictures else config.threads, shaper)
            packets = yield from _stream(demuxer, decoder, is_paced=is_http)
        if is_jpegs and packets == 1:
            yield from _snapshots(connect, config.fps or _SNAPSHOT_FPS, shaper)
    raise ScenegazeError("has stopped sending frames")


def _stream(
    demuxer: Demuxer, decoder: Decoder, is_paced: bool
) -> Generator[Sent | None, None, int]:
    """Until it ends; returns the number of packets. A paced stream comes in pieces, faster than it
    was filmed."""
    asked_at = pictured_at = time.monotonic()
    packets, started_at, waited_s = 0, math.nan, 0.0
    for packet in _until_cut_off(demuxer):
        now = time.monotonic()
        packets, waited_s = packets + 1, waited_s + now - asked_at
        if not (frames := None if packet is None else decoder.decode(packet)):
            require(now - pictured_at < _KEY_FRAME_S, "opens but gives no frames; check its format")
            yield None
        for frame in frames or ():
            stamp = demuxer.seconds(frame.dts if frame.pts is None else frame.pts)
            if is_paced and not math.isnan(stamp):
                started_at = now - stamp if math.isnan(started_at) else started_at
                time.sleep(min(max(0, started_at + stamp - time.monotonic()), 1))
            take = partial(decoder.picture, frame)
            yield Sent(take, None if math.isnan(stamp) else stamp, frame.key_frame, waited_s)
            pictured_at, waited_s = now, 0.0
        asked_at = time.monotonic()
    return packets


def _until_cut_off(demuxer: Demuxer) -> Iterator[av.Packet | None]:
    """None while the first is awaited: some RTSP servers send nothing before a key frame."""
    may_wait = demuxer.container.format.name == "rtsp"
    with suppress(av.FFmpegError):  # which is how an HTTP answer of no stated length ends
        while True:
            try:
                for packet in demuxer:
                    may_wait = False
                    yield packet
                return
            except av.ExitError:
                if not may_wait:
                    return
                yield None


def _snapshots(connect: Callable[[], Demuxer], fps: float, shaper: Shaper) -> Feed:
    last, changed_at, due_at = b"", -math.inf, time.monotonic()
    while True:
        due_at = max(due_at + 1 / fps, time.monotonic())
        time.sleep(max(0, due_at - time.monotonic()))
        with closing(connect()) as demuxer:
            decoder = Decoder(demuxer, 1, shaper)
            for packet in islice(demuxer, 1):
                if (picture := bytes(packet)) != last:
                    last, changed_at = picture, time.monotonic() if last else changed_at
                elif time.monotonic() - changed_at < _SNAPSHOT_KEPT_S:
                    break  # people would seem to stand still, and then to jump
                frames = decoder.decode(packet)
                yield Sent(partial(decoder.picture, frames[0])) if frames else None
