#!/usr/bin/env bash
# Cross-compiles scenegaze's aarch64 wheel for each of these versions of Python, into OUT.
# usage: arm_wheel.sh OUT VERSION...
set -euo pipefail
out=$(realpath -m "$1")
repo=$(cd "$(dirname "$0")/.." && pwd)
glibc=35 # JetPack 6 has 2.35, the oldest of the supported systems
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
"$repo/tools/copy_source.sh" "$work/source"
cd "$work/source"
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --upgrade setuptools Cython wheel

for version in "${@:2}"; do
    tag=${version/./} target=$repo/build/arm/$version
    "$repo/tools/arm_python.sh" "$version" "$target"
    rm -rf build/lib.* build/temp.* "$work/wheel" # the generated C serves every version
    # This machine's Python does the work, with the board's headers ahead of its own.
    CC=aarch64-linux-gnu-gcc LDSHARED='aarch64-linux-gnu-gcc -shared -s' LDFLAGS='' \
        CFLAGS="-DNDEBUG -fwrapv -I'$target/include/python$version'" \
        SETUPTOOLS_EXT_SUFFIX=.cpython-$tag-aarch64-linux-gnu.so \
        "$work/venv/bin/pip" wheel --quiet --no-build-isolation --no-deps --wheel-dir "$work/wheel" .
    needed=$(find build/lib.* -name '*.so' -exec aarch64-linux-gnu-objdump -T {} + |
        grep -oP 'GLIBC_2\.\K\d+' | sort -n | tail -1)
    if ((needed > glibc)); then
        echo "error: this compiler's output needs glibc 2.$needed, and boards may have 2.$glibc;" \
            "build on Debian 12 or Ubuntu 22.04" >&2
        exit 1
    fi
    wheel=$("$work/venv/bin/wheel" tags --python-tag "cp$tag" --abi-tag "cp$tag" \
        --platform-tag "manylinux_2_${glibc}_aarch64" "$work"/wheel/*.whl)
    mv "$work/wheel/$wheel" "$out"
    echo "$out/$wheel"
done
