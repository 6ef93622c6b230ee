"""What `train` and `merge` may replace: never learning that they cannot make again."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import require_writable
from scenegaze.fine.model import FineModel
from scenegaze.formats.bundle import Bundle, load_model
from scenegaze_trainer.recipes.memory import load_memory, memory_path


def model_at(path: Path) -> Bundle | FineModel | None:
    try:
        return load_model(path)
    except (ScenegazeError, OSError):
        return None


def fine_model_in(out: Path) -> FineModel | None:
    """A fine model is learned from other data, so it outlasts the bundle that is written over."""
    model = model_at(out)
    return model.fine if isinstance(model, Bundle) else model


def require_bundle_writable(out: Path, inputs: Iterable[Path | None], force: bool) -> None:
    inputs = list(inputs)
    require_writable(out, "a bundle", lambda path: bool(model_at(path)), inputs, force)
    require_writable(memory_path(out), "a bundle's memory", lambda _: out.exists(), inputs, force)


def _learned_sources(old: Bundle, out: Path) -> list[str] | None:
    """None if the bundle has no memory to tell by."""
    try:
        return load_memory(old, out).sources
    except ScenegazeError:
        return None


def _refusal(out: Path) -> str:
    return (
        f"{out} has learned from data that is not given here; add to it with --update {out}, give "
        "another name, or --force to replace it"
    )


def require_learned_again(out: Path, sources: Callable[[], Collection[str]]) -> None:
    """Refuses if the bundle at `out` remembers a source that does not start like one of `sources`,
    which are asked for only then."""
    if isinstance(old := model_at(out), Bundle) and (learned := _learned_sources(old, out)):
        given = tuple(sources())
        require(all(source.startswith(given) for source in learned), _refusal(out))


def require_no_fewer_heads(out: Path, heads: int) -> None:
    """A bundle at `out` that has no memory can only be judged by how much it has learned."""
    if isinstance(old := model_at(out), Bundle) and _learned_sources(old, out) is None:
        require(old.training.heads <= heads, _refusal(out))
