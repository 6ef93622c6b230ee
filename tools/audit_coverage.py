"""How often an audit's intervals hold the true figures, when the simulator's truth answers it.

python tools/audit_coverage.py FOLDER [--minutes 10] [--bundle B] [--model-dir DIR]

The pipeline runs once. Each trial then draws another sample from what it found: from all of the
video, and from three stretches of it, as for a video that is too long to watch whole.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from scenegaze.audit.sample import ClipQuestion, HeadQuestion, Question, clips_of, draw_sample
from scenegaze.audit.scoring import Findings, score
from scenegaze.audit.stored import STRETCH_S, WARM_UP_S, plan_stretches, watch_stored
from scenegaze.audit.watched import Stretch, Watched
from scenegaze.config.schema import Config
from scenegaze.formats.answers import Answer
from scenegaze.geometry.angles import wrap_deg
from scenegaze.geometry.boxes import centres
from scenegaze.records import Frame
from scenegaze_trainer.simulate import Shoppers

SEED = 401


class Oracle:
    """A user who is never wrong."""

    def __init__(self, scene: Shoppers, watched: Watched) -> None:
        self._truths, self._script = list(scene.truth()), scene.attention_s()
        records = {record.frame: record for record in watched.frames}
        self._rows = cache(lambda frame: self._match(records[frame]))

    def _match(self, record: Frame) -> dict[int, int]:
        """The truth's row for each track whose head is within a head's height of a true one."""
        truth, heads = self._truths[record.frame], [person.head for person in record.people]
        apart = np.linalg.norm(
            centres(np.reshape(heads, (-1, 4)))[:, None] - centres(truth.head), axis=2
        )
        is_near = apart < truth.head[:, 3]
        pairs = zip(*linear_sum_assignment(np.where(is_near, apart, 1e6)), strict=True)
        return {record.people[k].id: row for k, row in pairs if is_near[k, row]}

    def yaw_deg(self, frame: int, track: int) -> float | None:
        truth, row = self._truths[frame], self._rows(frame).get(track)
        return float(truth.yaw_deg[row]) if row is not None and truth.head_visible[row] else None

    def looked(self, clip: ClipQuestion) -> bool:
        people = Counter(
            int(self._truths[record.frame].id[self._rows(record.frame)[person.id]])
            for record, person in clip.sightings
            if person.id in self._rows(record.frame)
        )
        return bool(people) and clip.target.name in self._script[people.most_common(1)[0][0]]

    def missed_and_false(self, record: Frame) -> tuple[int, int]:
        rows = set(self._rows(record.frame).values())
        visible = set(np.flatnonzero(self._truths[record.frame].head_visible).tolist())
        return len(visible - rows), len(record.people) - len(rows)

    def answer(self, question: Question) -> Answer:
        blank = Answer(question.id, "", 0)
        if isinstance(question, HeadQuestion):
            record, person = question.sighting
            return replace(blank, yaw_deg=self.yaw_deg(record.frame, person.id))
        if isinstance(question, ClipQuestion):
            return replace(blank, looked=self.looked(question))
        missed, not_people = self.missed_and_false(question.record)
        return replace(blank, missed=missed, not_people=not_people)

    def true_figures(self, watched: Watched, config: Config) -> list[float]:
        """From every head, impression and frame, in the order of `Findings`."""
        errors = [
            abs(wrap_deg(person.yaw_deg - yaw_deg))
            for record in watched.frames
            for person in record.people
            if None not in (person.yaw_deg, yaw_deg := self.yaw_deg(record.frame, person.id))
        ]
        clips = [clip for stretch in watched.stretches for clip in clips_of(stretch, "", config)]
        counted, looked = np.array([(clip.counted, self.looked(clip)) for clip in clips]).T
        missed, false = np.sum([self.missed_and_false(record) for record in watched.frames], 0)
        found = sum(len(record.people) for record in watched.frames) - false
        shares = looked[counted].mean(), counted[looked].mean(), found / (found + missed)
        return [np.mean(errors), *shares]


def in_stretches(watched: Watched) -> Watched:
    """What would have been kept of the one run, had only three stretches been watched."""
    (whole,), stretches = watched.stretches, []
    for start_s, length_s in plan_stretches(watched.seconds, 3 * STRETCH_S, watched.footage):
        from_t, end_t = start_s + WARM_UP_S, start_s + length_s
        frames = [record for record in whole.frames if from_t <= record.t < end_t]
        too_early = {person.id for person in frames[0].people}
        stretches.append(Stretch(frames, [v for v in whole.visits if v.id not in too_early]))
    return replace(watched, stretches=stretches)


def report(
    oracle: Oracle,
    watched: Watched,
    config: Config,
    trials: int,
    part: Callable[[Watched], Watched],
) -> None:
    results = []
    for trial in range(trials):
        sample = draw_sample(part(replace(watched, footage=str(trial))), config)
        results.append(score(sample, {q.id: oracle.answer(q) for q in sample.questions}))
    truths = oracle.true_figures(watched, config)
    for name, true, column in zip(
        Findings._fields, truths, zip(*results, strict=True), strict=True
    ):
        given = [finding for finding in column if finding]
        held = np.mean([f.low <= true <= f.high for f in given])
        low, high = np.median([(f.low, f.high) for f in given], 0)
        print(
            f"  {name}: truly {true:.3f}, held by {held:.1%} of {len(given)} intervals; "
            f"their median is {low:.2f} to {high:.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the video is kept")
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--bundle")
    parser.add_argument("--model-dir")
    args = parser.parse_args()
    scene = Shoppers(SEED, 60 * args.minutes, fps=5)
    args.folder.mkdir(parents=True, exist_ok=True)
    if not (video := args.folder / f"shoppers-{args.minutes}.mp4").exists():
        scene.write(video)
    settings = {"source": str(video), "bundle": args.bundle, "model_dir": args.model_dir}
    config = msgspec.convert(settings | {"target": scene.targets()}, Config)
    watched = watch_stored(config, 60 * args.minutes)
    oracle = Oracle(scene, watched)
    for name, part in ("the whole video", lambda whole: whole), ("three stretches", in_stretches):
        print(name)
        report(oracle, watched, config, args.trials, part)
