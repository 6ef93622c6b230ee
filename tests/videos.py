"""Small videos whose frames show their own numbers, with any codec, stamps and damage."""

from fractions import Fraction

import av
import cv2
import numpy as np

KEY_EVERY = 10
_NOISE = np.random.default_rng(0).integers(0, 40, (96, 160, 3), np.uint8)
_OPTIONS = {
    "libx264": {"preset": "superfast", "x264-params": "scenecut=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:scenecut=0"},
    "libvpx": {"deadline": "realtime"},
}


def numbered(number):
    bits = np.array([[200 * (number >> bit & 1) for bit in range(10)]], np.uint8)
    stripes = cv2.resize(bits, (160, 96), interpolation=cv2.INTER_NEAREST)
    return stripes[..., None] + np.roll(_NOISE, number, axis=0)


def number_in(frame):
    stripes = cv2.resize(frame[..., 1], (10, 1), interpolation=cv2.INTER_AREA)[0]
    return sum(int(level > 120) << bit for bit, level in enumerate(stripes))


def write_numbered(path, stamps, fps, codec="libx264", b_frames=0, first=0, tick=None, **options):
    """`fps` is the rate that the stream states. `stamps` are in seconds."""
    rate = Fraction(fps).limit_denominator(1001)
    tick = tick or 1 / rate
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate, _OPTIONS.get(codec, {}) | options)
        coder = stream.codec_context
        coder.width, coder.height, coder.time_base, coder.thread_count = 160, 96, tick, 1
        coder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        coder.gop_size, coder.max_b_frames = KEY_EVERY, b_frames
        for number, stamp in enumerate(stamps, first):
            frame = av.VideoFrame.from_ndarray(numbered(number), "bgr24")
            frame.pts, frame.time_base = round(stamp / tick), tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def damage(path, packet, rng=None):
    """Overwrites the start of that packet with zeros, or with random bytes."""
    with av.open(str(path)) as file:
        found = [p for p in file.demux(video=0) if p.size][packet]
        start, size = found.pos, min(found.size, 200)
    with path.open("r+b") as file:
        file.seek(start)
        file.write(rng.bytes(size) if rng else bytes(size))
