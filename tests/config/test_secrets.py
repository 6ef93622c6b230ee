import errno
import os
from contextlib import closing

import pytest

from builders import PATIENT, needs
from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.base.secrets import expand_source
from scenegaze.config.schema import Config
from scenegaze.config.source import CaptureConfig
from scenegaze.sources.opening import connector


def test_an_at_sign_in_a_query_does_not_move_the_host():
    source = "http://cam:8080/video?user=me&pwd=left@right"
    assert expand_source(source, None) == source
    assert "right" not in describe_error(ScenegazeError(f"{source} cannot be opened"))
    assert expand_source("http://me:8080/x@cam/?a=b", None) == "http://me:8080%2Fx@cam/?a=b"


def test_a_secret_in_a_pipeline_may_hold_any_character(monkeypatch):
    needs("gst-launch-1.0")
    monkeypatch.setenv("WORD", "ali's sesame#")
    config = Config(
        source="gst:videotestsrc name=${WORD}", capture=CaptureConfig(64, 64), timeouts=PATIENT
    )
    with closing(connector(config)()) as feed:
        assert next(feed)[0]().shape == (64, 64, 3)
    expanded = expand_source("gst:rtspsrc location=rtsp://me:${WORD}@cam/x", None)
    assert expanded == "gst:rtspsrc location=rtsp://me:ali%27s%20sesame%23@cam/x"


def test_a_pipeline_with_an_open_quotation_is_refused_at_once():
    with pytest.raises(ScenegazeError, match="not closed"):
        connector(Config(source="gst:videotestsrc name='a"))


def test_a_secret_is_hidden_also_between_letters(monkeypatch):
    monkeypatch.setenv("TOKEN", "xyzzy")
    expanded = expand_source("rtsp://cam/live${TOKEN}1", None)
    assert "xyzzy" not in describe_error(FileNotFoundError(errno.ENOENT, "Gone", expanded))


@pytest.mark.parametrize(
    ("number", "name", "said"),
    [
        (errno.ENOSPC, None, "No space left on device; free some space"),
        (errno.ENOENT, "a", "a: No such file or directory; check that path"),
        (errno.ECONNRESET, None, "Connection reset by peer"),
    ],
)
def test_a_system_error_gets_the_remedy_that_fits(number, name, said):
    assert describe_error(OSError(number, os.strerror(number), name)).endswith(said)
