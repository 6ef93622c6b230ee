#!/usr/bin/env bash
# Builds the offline kit, and tries what is in it on an emulated Cortex-A53: the kernels' tests, a
# short run with the ONNX detector, and the same answers as on this machine.
# usage: check_arm.sh MODEL_DIR VIDEO   (with the development venv on the PATH)
set -euo pipefail
video=$(realpath "$2")
SCENEGAZE_MODEL_DIR=$(realpath "$1")
export SCENEGAZE_MODEL_DIR OPENBLAS_NUM_THREADS=1
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Our own version of Python, so that our pip can install and byte-compile for it at full speed.
version=$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
arm=$PWD/build/arm/$version/bin/python-qemu
tools/arm_kit.sh "$work/kit" "$version"
wheel=$(echo "$work"/kit/wheels/scenegaze-*.whl)
install() {
    python -m pip install --quiet --only-binary=:all: --target "$@" \
        --platform=manylinux{2014,_2_{17..35}}_aarch64
}
install "$work/board" --no-index --find-links "$work/kit/wheels" "${wheel}[mqtt,metrics]"
export PYTHONPATH=$work/board

ffmpeg -loglevel error -i "$video" -frames:v 12 -q:v 2 "$work/short.avi"
"$arm" -m scenegaze run "$work/short.avi" --detector onnx --model-dir "$work/kit/models" \
    >"$work/gaze.jsonl"
[[ $(grep -c '"type":"frame"' "$work/gaze.jsonl") == 12 ]]
grep -q '"yaw_deg":-\?[0-9]' "$work/gaze.jsonl"
echo "aarch64: 12 frames ran, and people were given directions"

# The tests' references need the trainer's libraries, which a board does not have.
PYTHONPATH='' install "$work/tests" scipy scikit-learn tqdm msgpack pytest
PYTHONPATH+=:$work/tests "$arm" -m pytest -q -p no:cacheprovider \
    tests/coarse/test_{forest,chain}.py tests/pipeline/test_estimator.py tests/fine/test_fine_levels.py

printf '#!/bin/sh\nPYTHONPATH=%s exec %s "$@"\n' "$PYTHONPATH" "$arm" >"$work/python"
chmod +x "$work/python"
PYTHONPATH='' python tools/arm_parity.py "$work/python" tests/data/v1/street.gaze tests/data/v3/random.gaze
