"""The training report: one HTML file that needs nothing else. It shows heads, so it is private."""

import base64
import html
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.outputs import marked
from scenegaze.formats.bundle import Bundle
from scenegaze.formats.verdict import judge
from scenegaze_trainer.data.dataset import Dataset
from scenegaze_trainer.validation.heldout import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>scenegaze training report</title>
<style>
body {{ font: 16px/1.5 sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }}
img {{ max-width: 100% }} th {{ text-align: left; font-weight: 500; padding-right: 2rem }}
.warning {{ background: #fff3cd; padding: .5rem 1rem }}
</style>
<h1>Training report</h1>
{body}
</html>
"""
is_report = marked(b"<title>scenegaze training report</title>")


@dataclass(frozen=True, eq=False)
class Findings:
    bundle: Bundle
    scores: list[Score]  # for each round
    held_rows: np.ndarray
    held_log_like: np.ndarray
    missing: list[str]  # directions that hardly anyone walked


def _section(title: str, text: str, figure: "Figure") -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return f'<h2>{title}</h2>\n<p>{html.escape(text)}</p>\n<img alt="{title}" src="{source}">'


def _verdict(bundle: Bundle) -> str:
    verdict = judge(bundle)
    advice = "".join(f"<li>{html.escape(line)}</li>" for line in verdict.advice)
    advice = re.sub("`(.*?)`", r"<code>\1</code>", advice)
    return f"<p><strong>{html.escape(verdict.headline)}</strong></p>\n<ul>{advice}</ul>"


def _summary(findings: Findings) -> str:
    bundle, training = findings.bundle, findings.bundle.training
    facts = {
        "Bundle": bundle.id,
        "Camera": bundle.view.camera if bundle.view else "none: learned from track archives",
        "Recipe": f"{training.recipe}, seed {training.seed}",
        "Data": f"{training.heads:,} heads on {training.tracks:,} tracks, "
        f"{training.walking_heads:,} of them walking",
    }
    if walked := training.held_out_deg is not None:
        facts["Held-out walkers, appearance alone"] = f"{training.held_out_deg}° from their path"
        facts["Held-out walkers, best constant"] = f"{training.constant_deg}° from their path"
    rows = "".join(f"<tr><th>{k}</th><td>{html.escape(v)}</td></tr>" for k, v in facts.items())
    text = f"<table>{rows}</table>"
    if walked:
        text += (
            "\n<p>Walking direction stands in for the truth here. Walkers look about 25° off "
            "their path, so even a perfect model would score about that.</p>"
        )
    if findings.missing:
        text += (
            f'\n<p class="warning">Hardly anyone walked {", or ".join(findings.missing)}. '
            "Confidence is lowered until there is footage of people who do.</p>"
        )
    return text


def write_report(path: Path, findings: Findings, data: Dataset) -> None:
    from scenegaze_trainer.report import figures  # matplotlib is slow to load

    bundle = findings.bundle
    sections = [
        _verdict(bundle),
        _summary(findings),
        _section(
            "Convergence",
            "Scores on held-out walkers after each round. The marked round was exported.",
            figures.convergence(findings.scores, bundle.training.rounds),
        ),
        _section(
            "Coverage of directions",
            "How much walking there was in each direction, as seen from above with the camera "
            "at the bottom. The model can only learn the directions that people walk.",
            figures.coverage(data),
        ),
        _section(
            "Mean heads",
            "The average crop for each estimated direction. Faces should turn steadily, and sit "
            "in the middle.",
            figures.mean_heads(data, bundle),
        ),
        _section(
            "Sample tracks",
            "Held-out tracks: their heads, what each image says alone, and the smoothed posterior. "
            "Dots are the walking direction.",
            figures.sample_tracks(data, bundle, findings.held_rows, findings.held_log_like),
        ),
    ]
    if bundle.calibration and bundle.view and data.footprints is not None:
        sections.append(
            _section(
                "Calibration",
                f"{bundle.calibration}. Lines are metres from the camera. Dots are people's feet, "
                "coloured by the height that the fit gives them: a patch of one colour means a "
                "slope, or feet that are hidden.",
                figures.calibration(bundle.calibration.camera, bundle.view.size, data.footprints),
            )
        )
    write_atomically(path, _PAGE.format(body="\n".join(sections)).encode(), private=True)
