import logging
import subprocess
import sys

from scenegaze.base import logs

FLOOD = """
import logging, sys
from scenegaze.base import logs
logging.basicConfig(level=logging.INFO, handlers=[logs.handler()])
with logs.without_waiting(finish_s=float(sys.argv[2])):
    for k in range(int(sys.argv[1])):
        logging.info("%d %s", k, "x" * 100)
"""


def logger(now):
    log = logging.Logger("rationed")
    log.addHandler(logs.handler(now))
    return log


def test_a_warning_that_repeats_is_rationed_and_each_other_cause_is_heard(capsys):
    clock = [0.0]
    log = logger(lambda: clock[0])
    troubles = [f"mqtt: lost after {k}.5 s, id 9f{k:x}" for k in range(1000)]
    for trouble in [*troubles, "files: No space left on device"]:
        log.warning("%s", trouble)  # one line of source, as every sink's is
    said = capsys.readouterr().err.splitlines()
    assert len(said) == 31 and "No space" in said[-1]
    clock[0] += 61
    for trouble in troubles:
        log.warning("%s", trouble)
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_reader_who_has_paused_holds_up_neither_the_work_nor_the_exit():
    with subprocess.Popen(
        [sys.executable, "-c", FLOOD, "5000", "0.1"], stderr=subprocess.PIPE
    ) as process:
        try:
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert process.stderr.readline().startswith(b"scenegaze: 0 x")


def test_a_reader_who_keeps_up_gets_every_line_in_order():
    done = subprocess.run([sys.executable, "-c", FLOOD, "900", "60"], capture_output=True)
    assert [int(line.split()[1]) for line in done.stderr.splitlines()] == list(range(900))
