"""Builds the Cython kernels. Set SCENEGAZE_CHECKED=1 to build them with bounds checks."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("SCENEGAZE_CHECKED") == "1"
# No -march: one wheel must run on any CPU of its architecture. No fused multiply-add, so that
# ARM and x86 round alike. The last two flags only let loops over floats become vector code.
FLAGS = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS += ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]
if "gcc" in os.environ.get("CC", sysconfig.get_config_var("CC")):
    # GCC would otherwise unroll the 16-lane loops before it vectorises them: half the speed.
    FLAGS += ["-fno-loop-unroll-and-jam", "--param=max-completely-peel-times=15"]

setup(
    ext_modules=cythonize(
        [
            Extension(".".join(pyx.with_suffix("").parts[1:]), [str(pyx)], extra_compile_args=FLAGS)
            for root in ("edge", "trainer")
            for pyx in sorted(Path(root).rglob("*.pyx"))
        ],
        include_path=["edge"],
        build_dir="build/checked" if CHECKED else "build/plain",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    )
)
