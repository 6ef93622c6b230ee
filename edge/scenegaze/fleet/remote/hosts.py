"""Runs one job on many boards at once, and prints each result as it comes."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass

import msgspec

from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.fleet.messages import CameraEntry, ListCameras, Result
from scenegaze.fleet.remote.link import Link, LinkError, LocalLink, Ssh, SshLink

Job = Callable[[Link, list[CameraEntry]], Iterable[Result]]


@dataclass(frozen=True)
class Hosts:
    hosts: Sequence[str]  # none for this machine
    ssh: Ssh
    cameras: ListCameras
    at_once: int

    def run(self, job: Job) -> Generator[Result, None, None]:
        """A board's results come together, in the order in which the boards finish."""
        if not self.hosts:
            yield from self._run_on(None, job, [])
            return
        links: list[Link] = []
        with ThreadPoolExecutor(self.at_once) as pool:
            try:
                hosts = dict.fromkeys(self.hosts)
                for done in as_completed([pool.submit(self._run_on, h, job, links) for h in hosts]):
                    yield from done.result()
            except BaseException:  # Ctrl-C must not wait for the boards
                pool.shutdown(wait=False, cancel_futures=True)
                for link in links:
                    link.close()
                raise

    def _run_on(self, host: str | None, job: Job, links: list[Link]) -> list[Result]:
        results: list[Result] = []
        try:
            with closing(LocalLink() if host is None else SshLink(host, self.ssh)) as link:
                links.append(link)
                if not (cameras := link.ask(self.cameras, list[CameraEntry])):
                    raise ScenegazeError("it has no cameras")
                results.extend(job(link, cameras))
        except (ScenegazeError, OSError) as error:
            results.append(Result(False, describe_error(error)))
        return [msgspec.structs.replace(result, host=host) for result in results]


def for_each_camera(work: Callable[[Link, CameraEntry], Result]) -> Job:
    """A job in which one camera's failure leaves the others to go on."""

    def job(link: Link, cameras: list[CameraEntry]) -> Iterator[Result]:
        for camera in cameras:
            try:
                result = work(link, camera)
            except LinkError:
                raise
            except (ScenegazeError, OSError) as error:
                result = Result(False, describe_error(error))
            yield msgspec.structs.replace(result, camera=camera.name)

    return job


def print_results(results: Iterable[Result], as_json: bool) -> None:
    """Prints the results, and raises if any is a failure."""
    printed = []
    for result in results:
        if result.status:
            result.status.view = None
        printed.append(result)
        if not as_json:
            print("\n".join(map(_printable, _lines(result))), flush=True)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(printed)).decode(), flush=True)
    if failed := [_place(result) for result in printed if not result.ok]:
        raise ScenegazeError(
            _printable(f"{len(failed)} of {len(printed)} failed: {', '.join(failed)}")
        )


def print_results_of_one_board(results: list[Result], as_json: bool) -> None:
    """A lone failure that has nothing else to show is an error like any other command's."""
    first = results[0]
    if len(results) == 1 and not (as_json or first.ok or first.checks or first.status):
        where = f"{_place(first)}: " if first.host or first.camera else ""
        raise ScenegazeError(_printable(where + first.message))
    print_results(results, as_json)


def _place(result: Result) -> str:
    return "/".join(filter(None, (result.host, result.camera))) or "this machine"


def _lines(result: Result) -> Iterator[str]:
    yield f"{'ok' if result.ok else 'FAILED':6} {_place(result)}: {result.message}"
    for check in result.checks:
        yield f"       {check.verdict.replace('mend', 'MEND'):4} {check.part:9} {check.message}"


def _printable(text: str) -> str:
    """A board's words must not steer the terminal, or pass for another line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
