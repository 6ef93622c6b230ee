#!/usr/bin/env bash
# Installs the last commit from its git URL with NumPy 1 and OpenCV 4, as on JetPack 6, and runs
# the board's quick tests, and those of cameras, which the two OpenCVs read differently.
# usage: check_oldest.sh PYTHON_3_10   (with the development venv on the PATH)
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "$repo" "$work/clone" # for the tests of the same commit
ln -s "$repo/../shared" "$work/shared"
cd "$work/clone"

"$1" -m venv --without-pip "$work"
python -m pip --python "$work/bin/python" install --quiet --no-compile \
    "scenegaze[trainer,mqtt,metrics] @ git+file://localhost$PWD" 'numpy<2' 'opencv-python-headless<4.12' \
    pytest msgpack onnx
"$work/bin/python" -m pytest -q -p no:cacheprovider --durations=8 tests/test_released_formats.py \
    tests/fine/test_fine_levels.py tests/{coarse,config,formats,geometry,pipeline,sources,vision} \
    tests/daemon/test_conditions.py -m 'not slow' -k 'not test_conditions or a_night'
