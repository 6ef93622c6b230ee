"""Whether the trainer's libraries are installed. A board has none of them."""

from importlib.util import find_spec


def has_trainer() -> bool:
    return all(map(find_spec, ("scipy", "tqdm", "matplotlib", "threadpoolctl")))
