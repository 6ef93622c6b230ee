"""A config for a run on the side, which must leave the daemon's state folder alone."""

from msgspec.structs import replace

from scenegaze.config import paths
from scenegaze.config.schema import Config


def without_storage(config: Config) -> Config:
    """It records nothing and saves no view, but keeps a bundle that was pushed to the board."""
    pushed = paths.bundle_path(config)
    bundle = config.bundle or (str(pushed) if pushed and pushed.exists() else None)
    return replace(config, state_dir=None, record=Config().record, bundle=bundle)
