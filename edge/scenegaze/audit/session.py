"""What the page can ask for. Each answer is on disk before the next question is shown."""

import datetime
import threading
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from scenegaze.audit.sample import ClipQuestion, HeadQuestion, Question, Sample
from scenegaze.audit.scoring import score
from scenegaze.audit.views import make_views
from scenegaze.audit.watched import Watched
from scenegaze.base.errors import require
from scenegaze.config.schema import Config
from scenegaze.formats.answers import Answer, read_answers, write_answers
from scenegaze.formats.audit_result import AuditResult, result_path, write_audit_result
from scenegaze.local_page.server import Page

People = Annotated[int, Meta(ge=0, le=10_000)]


class _About(msgspec.Struct):
    question: str


class _Given(_About):
    """With none of these, the user could not tell."""

    yaw_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None
    looked: bool | None = None
    missed: People | None = None
    not_people: People | None = None


def saved_answers(path: Path) -> dict[str, Answer]:
    """By question. They may include those of other footage, and of earlier settings."""
    answers = read_answers(path) if path.exists() and path.stat().st_size else []
    return {answer.question: answer for answer in answers}


class Session:
    """`path` is the CSV of answers. It is read before each change, so that none is lost."""

    def __init__(self, sample: Sample, watched: Watched, config: Config, path: Path) -> None:
        self._sample, self._config, self._path = sample, config, path
        self._footage, self._watched_s = watched.footage, watched.seconds
        self._lock = threading.Lock()
        self._bundle = watched.frames[-1].bundle
        self._questions = {question.id: question for question in sample.questions}
        self._views = make_views(sample.questions, watched, config)
        answers = saved_answers(path)
        if any(score(sample, answers)):  # from the user's labels, or from answers that still hold
            write_audit_result(result_path(path), self._result(answers))

    def page(self) -> Page:
        return Page(
            "audit",
            get={"progress": self.progress},
            post={"question": self._view, "answer": self._answer},
        )

    def result(self) -> AuditResult:
        return self._result(saved_answers(self._path))

    def progress(self) -> dict[str, Any]:
        answers = saved_answers(self._path)
        return {
            "questions": [
                {"id": id, "kind": view["kind"], "answered": id in answers}
                for id, view in self._views.items()
            ],
            "result": self._result(answers),
            "file": str(self._path),
            "has_targets": bool(self._config.target),
        }

    def _result(self, answers: dict[str, Answer]) -> AuditResult:
        return AuditResult(
            site=self._config.site,
            camera=self._config.camera_name,
            bundle=self._bundle,
            date=datetime.date.today(),
            watched_s=round(self._watched_s),
            questions=len(self._questions),
            answered=len(self._questions.keys() & answers.keys()),
            **score(self._sample, answers)._asdict(),
        )

    def _question(self, about: _About) -> Question:
        require(about.question in self._questions, "this audit has no such question; reload")
        return self._questions[about.question]

    def _view(self, body: bytes) -> dict[str, Any]:
        return self._views[self._question(msgspec.json.decode(body, type=_About)).id]

    def _answer(self, body: bytes) -> dict[str, Any]:
        given = msgspec.json.decode(body, type=_Given)
        answer = self._row(self._question(given), given)
        with self._lock:
            answers = saved_answers(self._path) | {answer.question: answer}
            write_answers(self._path, answers.values())
            write_audit_result(result_path(self._path), self._result(answers))
        return self.progress()

    def _row(self, question: Question, given: _Given) -> Answer:
        about = question.id, self._footage
        if isinstance(question, HeadQuestion):
            record, (x, y) = question.sighting.record, question.sighting.head_centre
            return Answer(*about, record.frame, x, y, yaw_deg=given.yaw_deg)
        if isinstance(question, ClipQuestion):
            record, (x, y) = question.sightings[0].record, question.sightings[0].head_centre
            return Answer(*about, record.frame, x, y, None, question.target.name, given.looked)
        return Answer(
            *about, question.record.frame, missed=given.missed, not_people=given.not_people
        )
