"""Home Assistant's discovery messages. Users' names appear in no template and no id."""

from importlib.metadata import version

import msgspec

from scenegaze.config.schema import Config
from scenegaze.sinks.mqtt.topics import Topics, digest


def _template(field: str, otherwise: str) -> str:
    """A deleted target's totals are cleared with an empty message, which is not JSON."""
    return f"{{{{ value_json.{field} if value_json is defined else {otherwise} }}}}"


_SECONDS = {"device_class": "duration", "unit_of_measurement": "s"}
# Each summary starts a new cycle, so Home Assistant adds them up, and a resent one counts once.
_SUMMED = {"state_class": "total", "last_reset_value_template": _template("time", "''")}
_MEASURED = {"state_class": "measurement"}
_TOTALS = {
    "impressions": ("impressions", _SUMMED | {"icon": "mdi:walk"}),
    "watchers": ("watchers", _SUMMED | {"icon": "mdi:eye-check"}),
    "conversion_percent": ("conversion", _MEASURED | {"unit_of_measurement": "%"}),
    "attention_s": ("attention time", _SUMMED | _SECONDS),
    "dwell_s": ("dwell time", _SUMMED | _SECONDS),
}


def birth_topics(config: Config) -> set[str]:
    """Where Home Assistant says that it has started. That need not follow its prefix."""
    assert config.mqtt
    return {"homeassistant/status", f"{config.mqtt.discovery_prefix}/status"}


def discovery_topic(config: Config, topics: Topics, platform: str, entity: str) -> str:
    assert config.mqtt
    return f"{config.mqtt.discovery_prefix}/{platform}/scenegaze-{topics.id}/{entity}/config"


def discovery(config: Config, topics: Topics) -> dict[str, bytes]:
    """The message for each entity, by its topic."""
    release = version("scenegaze")
    common = {
        "availability_topic": topics["status"],
        "device": {
            "identifiers": [f"scenegaze-{topics.id}"],
            "name": f"{config.site} {config.camera_name}",
            "model": "scenegaze",
            "sw_version": release,
        },
        "origin": {"name": "scenegaze", "sw_version": release},
    }
    messages = {}

    def add(
        entity: str, name: str, topic: str, details: dict[str, str], platform: str = "sensor"
    ) -> None:
        own = {"name": name, "unique_id": f"scenegaze-{topics.id}-{entity}", "state_topic": topic}
        payload = msgspec.json.encode({**own, **details, **common})
        messages[discovery_topic(config, topics, platform, entity)] = payload

    add("camera", "Camera state", topics["camera"], {"icon": "mdi:cctv"})
    add("people", "People", topics["people"], _MEASURED | {"icon": "mdi:account-multiple"})
    for target in (None, *(target.name for target in config.target)):
        key = "all" if target is None else digest(target)
        for field, (words, details) in _TOTALS.items():
            name = words.capitalize() if target is None else f"{target} {words}"
            template = {"value_template": _template(field, "None")}
            add(f"{key}-{field}", name, topics.of_target(target, "totals"), details | template)
        if target is not None:
            topic = topics.of_target(target, "looking")
            add(f"{key}-looking", f"{target} looking now", topic, _MEASURED | {"icon": "mdi:eye"})
            topic = topics.of_target(target, "watched")
            add(f"{key}-watched", f"{target} watched", topic, {"icon": "mdi:eye"}, "binary_sensor")
    return messages
