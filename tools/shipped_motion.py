"""Writes the chain's tables for running with no bundle. Run it when the shipped priors change."""

from pathlib import Path

from scenegaze import coarse
from scenegaze.base.packing import pack
from scenegaze.coarse.priors import Priors
from scenegaze_trainer.chain.transitions import build_motion, quickened

if __name__ == "__main__":
    motion = build_motion(quickened(Priors.load()))
    Path(coarse.__file__).with_name("motion.msgpack").write_bytes(pack(motion))
