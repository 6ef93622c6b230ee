"""Whether the teachers can be used. Their weights never go to a board."""

from importlib.util import find_spec

from scenegaze.config.schema import Config
from scenegaze.vision.downloads import MOVENET, Model, model_folder

# Meta's DINOv2-small (Apache-2.0).
DINOV2 = Model(
    "dinov2_small.safetensors",
    "https://huggingface.co/facebook/dinov2-small/resolve/"
    "ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)


def has_libraries() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def models() -> tuple[Model, ...]:
    """For `models fetch`."""
    return (DINOV2,) if has_libraries() else ()


def what_is_missing(config: Config) -> str:
    """How to get the teachers, or nothing if they are here."""
    if not has_libraries():
        return 'pip install ".[teachers]" in its source, then run `scenegaze models fetch`'
    needed = (DINOV2,) if config.keypoints.model else (DINOV2, MOVENET)
    here = all((model_folder(config.model_dir) / model.name).exists() for model in needed)
    return "" if here else "run `scenegaze models fetch`"
