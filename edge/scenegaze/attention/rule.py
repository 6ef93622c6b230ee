"""Names the way in which people are counted, so that a report can tell when it has changed."""

import hashlib

import msgspec
from msgspec.structs import replace

from scenegaze.config.schema import Config

# Raise it with any change to the code that would move the counts of the same footage.
RULE_VERSION = 2


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:8]


def settings_digest(config: Config) -> str:
    """Of the settings that bear on every target's counts. Names and sinks do not."""
    return _digest(
        replace(config.attention, summary_s=60.0),
        replace(config.camera, name=None, upright=False),
        sorted(mask.polygon for mask in config.mask),
        sorted(zone.polygon for zone in config.zone if zone.staff),
        (config.picture, config.detector, config.fps, config.lag_s),
        (config.fine.enabled, config.fine.min_face_px, config.keypoints.calls_per_s),
    )


def shape_digests(config: Config) -> dict[str | None, str]:
    """Of each target with its zone's outline and, under None, of all targets together."""
    outlines = {zone.name: zone.polygon for zone in config.zone}
    digests: dict[str | None, str] = {
        target.name: _digest(replace(target, name="", zone=None), outlines.get(target.zone or ""))
        for target in config.target
    }
    return digests | {None: _digest(sorted(digests.values()))}
