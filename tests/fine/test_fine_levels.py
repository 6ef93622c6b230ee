"""Each level of the fine model, against plain references."""

import hashlib
from dataclasses import replace
from itertools import product

import cv2
import msgpack
import numpy as np
import pytest

from builders import random_bundle
from fine_builders import (
    bell,
    measured,
    random_codebook,
    random_face,
    random_fine_model,
    with_regressions,
)
from scenegaze.base.errors import ScenegazeError
from scenegaze.fine import cliques
from scenegaze.fine._cues import Picture
from scenegaze.fine._yunet import planes
from scenegaze.fine.cues import NO_LANDMARKS, POSES_DEG
from scenegaze.fine.density import ANGLES_DEG, KERNEL_DEG, kernel_density, peak_deg
from scenegaze.fine.model import SHIPPED, FineModel
from scenegaze.fine.predict import smoothed
from scenegaze.fine.temporal import Chain, step
from scenegaze.formats.bundle import Bundle, load_fine, load_model
from scenegaze_trainer.fine.forests import grow, lay_out


def test_sift_matches_a_plain_reference():
    crop = random_face().crop
    grey = crop.sum(2, dtype=float)
    dy, dx = (2 * d for d in np.gradient(grey))
    dx[:, [0, -1]] = 0
    length, angle = np.hypot(dx, dy)[..., None], np.arctan2(dy, dx)[..., None]
    votes = np.sqrt(length) * np.maximum(np.cos(angle - np.arange(8) * np.pi / 4) - 0.7071, 0)
    votes[[0, -1]] = 0
    tent = np.maximum(0, 1 - np.abs((np.arange(64) - 1.5) / 4 - np.arange(16)[:, None]))
    cells = np.einsum("yi,xj,ijk->yxk", tent, tent, votes, optimize=True)
    for row, (y, x) in zip(Picture(crop).sift(), product(range(0, 13, 3), repeat=2), strict=True):
        patch = cells[y : y + 4, x : x + 4].ravel()
        assert row[:128] ** 2 == pytest.approx(patch / (patch.sum() + 6.4), abs=1e-4)
        assert row[128:] == pytest.approx([(x + 2) / 8 - 1, (y + 2) / 8 - 1, 0])


def test_edge_points_lie_on_edges_and_regions_keep_to_their_segment():
    crop = np.full((64, 64, 3), 40, np.uint8)
    crop[:, 22:] = 200
    picture = Picture(crop)
    edges, regions = picture.edge(), picture.region()
    assert np.abs((edges[:, -3] + 1) * 32 - 22).max() <= 4 and len(edges) == 5
    directions = edges[:, :128].reshape(-1, 8).sum(0)
    assert directions[0] > 0.95 * directions.sum()
    x_px, scale = (regions[:, -3] + 1) * 32, regions[:, -1]
    assert scale[x_px > 36].mean() > scale[x_px < 22].mean()  # the larger segment's are larger


def test_cues_fail_when_they_have_nothing_to_describe():
    blank = Picture(np.full((64, 64, 3), (30, 90, 200), np.uint8))
    assert len(blank.edge()) == len(blank.region()) == len(blank.colour_sift()) == 0
    crop = random_face().crop
    grey = Picture(cv2.cvtColor(crop[..., 0], cv2.COLOR_GRAY2BGR))
    assert (len(grey.colour_sift()), len(Picture(crop).colour_sift())) == (0, 16)
    assert len(grey.edge()) == 25 and len(grey.region()) == 32


def test_yunets_input_matches_a_plain_reference():
    picture = random_face().crop[:40]
    assert (planes(picture, False)[0] == picture.transpose(2, 0, 1)).all()
    assert (planes(picture, True)[0] == picture[:, ::-1].transpose(2, 0, 1)).all()


def test_pooling_matches_a_plain_reference():
    rng = np.random.default_rng(0)
    codebook, rows = random_codebook(rng, 67, words=8), rng.standard_normal((30, 67), np.float32)
    expected = np.zeros(16)
    for point in rows @ codebook.projection:
        node = 0
        for _ in range(3):
            children = codebook.centres[2 * node + 1 : 2 * node + 3]
            node = 2 * node + 1 + np.linalg.norm(children - point, axis=1).argmin()
        expected += np.append(point - codebook.centres[node], 1) @ codebook.statistics[node - 7]
    codebook.pool(rows, pooled := np.empty(16, np.float32))
    assert pooled == pytest.approx(expected * codebook.scale, abs=1e-3)


def test_the_boards_forests_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((600, 6), np.float32)
    yaw_deg = (40 * values[:, 1] + 20 * values[:, 4]).clip(-90, 90)
    grown = [grow(values, np.array(columns), yaw_deg, 0) for columns in ([0, 1], [1, 3, 4])]
    forests, fresh = lay_out(grown), rng.standard_normal((50, 6), np.float32)
    found = np.array([forests.log_posteriors(row) for row in fresh])
    expected = np.stack([forest.log_posteriors(fresh) for forest in grown], 1)
    assert np.abs(np.exp(found) - np.exp(expected)).max() < 0.003


def test_counts_are_of_each_cliques_own_cues():
    votes = np.array([[1, 2, 3, 4, 7], [1, 2, 5, cliques.NO_VOTE, 7], [1, 0, 3, 4, 8]], np.uint8)
    log_counts = cliques.log_counts(cliques.count_votes(votes), np.eye(13)[[1, 2, 3, 4]])
    counts = dict(zip(cliques.CLIQUES, np.exp(log_counts)[:, 7:9].round() - 2, strict=True))
    assert len(counts) == 15
    for clique, expected in ((0,), [2, 1]), ((0, 1), [2, 0]), ((2, 3), [1, 1]), ((3,), [1, 1]):
        assert counts[clique].tolist() == expected
    assert counts[0, 1, 2, 3].tolist() == [1, 0]


def test_a_failed_cue_has_no_say_and_the_others_carry_on():
    model, face = random_fine_model(), random_face()
    moved = face._replace(landmarks=-10 * face.landmarks, features=-9 * face.features)
    assert np.abs(model.density(face) - model.density(moved)).max() > 1e-5
    first, second = (model.density(f._replace(features=NO_LANDMARKS)) for f in (face, moved))
    assert model.cues(face._replace(features=NO_LANDMARKS))[1].tolist() == [True] * 3 + [False]
    assert first.sum() == pytest.approx(1) and first.max() > 1.2 * first.min()
    assert first == pytest.approx(second, rel=1e-4)


@pytest.mark.parametrize("squeeze", [0, 0.5, 1, 1.4])
def test_the_density_matches_a_plain_reference(squeeze):
    rng = np.random.default_rng(0)
    for poses in rng.dirichlet(np.full(13, 0.1), 20).astype(np.float32):
        centres = np.float32(squeeze) * POSES_DEG + rng.normal(0, 3, 13).astype(np.float32)
        kept = centres.clip(-100, 100)
        lost = np.cov(POSES_DEG, aweights=poses, ddof=0) - np.cov(kept, aweights=poses, ddof=0)
        variance = KERNEL_DEG**2 + max(0, lost)
        expected = poses @ np.exp(-0.5 * (ANGLES_DEG - kept[:, None]) ** 2 / variance)
        assert kernel_density(poses, centres) == pytest.approx(expected / expected.sum(), abs=1e-5)


def test_the_peak_lies_between_degrees_and_ignores_a_lower_one():
    for centre_deg in np.linspace(-20, 20, 31):
        assert peak_deg(bell(centre_deg) + 0.8 * bell(70)) == pytest.approx(centre_deg, abs=0.05)
    towards_profile = [peak_deg(bell(centre_deg)) for centre_deg in range(70, 100)]
    assert np.diff(towards_profile).min() > 0 and 86 < towards_profile[-1] < 90


def test_a_mirrored_view_is_turned_back():
    model, face = with_regressions(random_fine_model()), random_face()
    plain, mirrored = model.estimate(face), model.estimate(face._replace(mirrored=True))
    assert abs(plain.yaw_deg) > 1 and mirrored.yaw_deg == pytest.approx(-plain.yaw_deg, abs=1e-3)
    assert mirrored.pitch_deg == plain.pitch_deg


def test_the_step_has_biwis_spread_and_a_heavy_tail():
    turn, chances = np.arange(-180, 181), step(1 / 30)
    core = np.abs(turn) <= 5
    assert np.average(turn[core] ** 2, weights=chances[core]) ** 0.5 == pytest.approx(1.7, rel=0.1)
    assert 0.02 < chances[np.abs(turn) > 8].sum() < 0.1
    assert step(0.5)[180] < step(0.1)[180] < chances[180]


def test_the_chain_matches_forward_backward_with_matrices():
    times, centres = [0, 0.1, 0.15, 0.5, 0.6], [10, 30, None, -5, 0]
    chain, evidence = Chain(), []
    for t, centre in zip(times, centres, strict=True):
        chain.push(t, None if centre is None else measured(centre))
        evidence.append(np.ones(181) if centre is None else Chain.evidence(bell(centre)))
    gaps = (ANGLES_DEG[:, None] - ANGLES_DEG).astype(int) + 180
    moves = [step(dt)[gaps].astype(float) for dt in np.diff(times)]
    for i, estimate in enumerate(chain.pull()):
        forward, back = evidence[0], np.ones(181)
        for j in range(i):
            forward = forward @ moves[j] * evidence[j + 1]
        for j in range(len(moves) - 1, i - 1, -1):
            back = moves[j] @ (back * evidence[j + 1])
        assert estimate.yaw_deg == pytest.approx(
            peak_deg((forward * back / 1e-9).astype(np.float32)), abs=0.02
        )
    assert i == 4 and not len(chain)


@pytest.mark.parametrize(("lag_s", "changed_from"), [(0, 20), (0.3, 17), (np.inf, None)])
def test_an_estimate_rests_on_the_frames_within_its_lag(lag_s, changed_from):
    def yaws(later_deg):
        frames = ((i / 10, measured(later_deg * (i >= 20), 25)) for i in range(30))
        return np.array([estimate.yaw_deg for estimate in smoothed(frames, lag_s)])

    first = np.flatnonzero(np.abs(yaws(0) - yaws(40)) > 1e-3)[0]
    assert first == changed_from if changed_from else first < 15


def test_smoothing_rides_out_a_wild_frame_but_follows_a_real_leap():
    centres = [20] * 10 + [-70] + [20] * 10 + [-70] * 10
    estimates = smoothed(((i / 25, measured(c)) for i, c in enumerate(centres)), np.inf)
    assert [e.yaw_deg for e in estimates] == pytest.approx([20] * 21 + [-70] * 10, abs=2)


def test_the_pitch_is_averaged_over_both_sides_of_a_frame():
    times, pitches_deg = np.array([0, 0.1, 0.15, 0.4, 0.5]), np.array([5, -20, np.nan, 30, 0])
    frames = [
        (t, None if np.isnan(pitch) else measured(0, pitch_deg=pitch))
        for t, pitch in zip(times, pitches_deg, strict=True)
    ]
    known = ~np.isnan(pitches_deg)
    weights = np.exp(-np.abs(times[known, None] - times[known]) / 0.12)
    expected = weights @ pitches_deg[known] / weights.sum(1)
    assert [e.pitch_deg for e in smoothed(frames, np.inf) if e] == pytest.approx(expected)


def test_a_long_track_keeps_its_order_and_its_gaps():
    truth = 60 * np.sin(np.arange(1500) / 40)
    frames = ((i / 10, None if i % 7 == 3 else measured(yaw)) for i, yaw in enumerate(truth))
    found = np.array([e.yaw_deg if e else np.nan for e in smoothed(frames, np.inf)])
    assert np.flatnonzero(np.isnan(found)).tolist() == list(range(3, 1500, 7))
    assert np.nanmax(np.abs(found - truth)) < 4


def test_the_shipped_model_is_small_and_credited():
    model = FineModel.shipped()
    assert SHIPPED.stat().st_size <= 3e6 and "Gourier" in model.origin.credit
    assert model.cues_used(full=True) == ["patch", "edge", "region", "landmark"]
    assert model.weights[1].all() and model.offsets and model.pitch


def test_a_model_is_stored_whole_alone_or_in_a_bundle(motion, tmp_path):
    old, path = random_fine_model(), tmp_path / "b.gaze"
    for version, fine in enumerate([old, with_regressions(old)], 1):
        fine.save(path)
        outer = msgpack.unpackb(path.read_bytes())
        assert (outer["version"], outer["sha256"].hex()[:12]) == (version, load_fine(path).id)
    replace(random_bundle(motion), fine=fine).save(path)
    assert (load_fine(path).density(random_face()) == fine.density(random_face())).all()
    fine.save(path)
    with pytest.raises(ScenegazeError, match=r"only a fine model.*fine attach"):
        Bundle.load(path)


def test_mutations_behind_a_good_digest_are_refused_or_harmless(tmp_path):
    with_regressions(random_fine_model()).save(path := tmp_path / "own.fine")
    outer, rng, refused = msgpack.unpackb(path.read_bytes()), np.random.default_rng(0), 0
    body, face = outer["body"], random_face()
    shapes = [i for i in range(len(body)) if body.startswith(b"shape", i)]
    for _ in range(400):
        changed = bytearray(body)
        changed[(rng.choice(shapes) + rng.integers(-20, 60)) % len(body)] = rng.integers(256)
        digest = hashlib.sha256(changed).digest()
        path.write_bytes(msgpack.packb(outer | {"body": changed, "sha256": digest}))
        try:
            _, density, pitch_deg = load_model(path).estimate(face)
            assert density.sum() == pytest.approx(1, abs=1e-3) and abs(pitch_deg) <= 90
        except ScenegazeError:
            refused += 1
    assert 100 < refused < 400
