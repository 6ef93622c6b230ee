#!/usr/bin/env bash
# Runs fuzz.py, with these arguments, on kernels that check every index: Cython's checks for typed
# views, and GCC's sanitizers for raw pointers. Needs the development venv on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sanitize='-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'
tools/copy_source.sh "$work/source"
SCENEGAZE_CHECKED=1 CC=gcc CFLAGS="-fwrapv $sanitize" LDFLAGS=$sanitize \
    python -m pip install --quiet --no-deps --target "$work/checked" "$work/source"

# No file here is over 4 MB, so a request for 128 MB at once is a fault, and stops the run.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:max_allocation_size_mb=128:hard_rss_limit_mb=1500:malloc_context_size=0 \
    PYTHONPATH=$work/checked OPENBLAS_NUM_THREADS=1 python tools/fuzz.py "$@"
