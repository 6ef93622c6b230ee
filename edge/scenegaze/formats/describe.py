"""Plain facts about a bundle, a recording or a track archive."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from scenegaze.fine.cues import KINDS
from scenegaze.fine.model import FineModel
from scenegaze.formats import bundle, recording
from scenegaze.formats.archive import load_archive
from scenegaze.geometry.angles import is_walking
from scenegaze.view.fingerprint import View


def describe(path: Path) -> dict[str, Any]:
    if recording.is_recording(path):
        files = [_recording_file(file) for file in recording.recording_files(path)]
        totals = {key: sum(file.get(key, 0) for file in files) for key in ("tracks", "heads")}
        return {"type": "recording", **totals, "files": files}
    return _archive(path) if path.suffix.lower() == ".npz" else _bundle(path)


def _view(view: View) -> dict[str, Any]:
    return {"camera": view.camera, "size": view.size}


def _fine(model: FineModel) -> dict[str, Any]:
    words = {kind: len(book.statistics) for kind, book in zip(KINDS, model.codebooks, strict=True)}
    facts = {"id": model.id, "version": model.version, "training": model.origin}
    pitch_deg = model.pitch.held_out_deg if model.pitch else None
    return facts | {"words": words, "cues": model.cues_used(), "pitch_held_out_deg": pitch_deg}


def _bundle(path: Path) -> dict[str, Any]:
    model = bundle.load_model(path)
    if isinstance(model, FineModel):
        return {"type": "fine", "bytes": path.stat().st_size, **_fine(model)}
    trees, depth, _ = model.forest.tests.shape
    return {
        "type": "bundle",
        "version": model.version,
        "id": model.id,
        "bytes": path.stat().st_size,
        "training": model.training,
        "forest": {"trees": trees, "depth": depth, "leaves": len(model.forest.leaves)},
        "method": model.method,
        "view": model.view and _view(model.view),
        "calibration": model.calibration,
        "fine": model.fine and _fine(model.fine),
        "finder": model.finder and {"size": model.finder.size, "weights": model.finder.net.weights},
        "head_network": model.head_network and {"weights": model.head_network.net.weights},
    }


def _recording_file(path: Path) -> dict[str, Any]:
    facts: dict[str, Any] = {"file": path.name, "bytes": path.stat().st_size}
    if header := recording.read_header(path):
        tracks: set[int] = set()
        heads, last_t = 0, 0.0
        for _, chunk in recording.read_chunks(path):
            tracks.update(chunk.track.tolist())
            heads, last_t = heads + int(chunk.has_patch.sum()), float(chunk.t.max())
        started = datetime.fromtimestamp(header.started, timezone.utc)
        facts |= {"version": header.version, "started": started.isoformat(timespec="seconds")}
        facts |= {"method": header.method, "view": _view(header.view), "given": header.given}
        facts |= {"seconds": round(last_t, 1), "tracks": len(tracks), "heads": heads}
    return facts


def _archive(path: Path) -> dict[str, Any]:
    tracks = load_archive(path)
    return {
        "type": "archive",
        "tracks": len(np.unique(tracks.track)),
        "heads": len(tracks),
        "walking_heads": int(is_walking(tracks.velocity).sum()),
    }
