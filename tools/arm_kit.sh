#!/usr/bin/env bash
# Gathers all that a board needs to install without a network or a compiler: the installer, the
# aarch64 wheels of scenegaze and of its libraries, and the models.
# usage: arm_kit.sh OUT [VERSION...]   (3.10 is JetPack 6's Python, 3.11 Bookworm's, 3.13 Trixie's)
# Needs a `python` with scenegaze on the PATH. Models that it has fetched are not downloaded again.
set -euo pipefail
out=$(realpath -m "$1") versions=("${@:2}")
((${#versions[@]})) || versions=(3.10 3.11 3.13)
repo=$(cd "$(dirname "$0")/.." && pwd)

# Not `scenegaze models fetch`, which on a workstation also brings what only training needs.
models=$(python -c '
from scenegaze.vision.downloads import ALL, fetch, model_folder
print(*(fetch(model, model_folder()) for model in ALL), sep="\n")')
mkdir -p "$out/models" "$out/wheels"
xargs -d '\n' install -m 644 -t "$out/models" <<<"$models"
cp -r "$repo"/firmware_config/{install.sh,helper.py,camera.toml,scenegaze@.service,profiles} "$out"
rm -f "$out"/wheels/scenegaze-*.whl
"$repo/tools/arm_wheel.sh" "$out/wheels" "${versions[@]}"

for version in "${versions[@]}"; do
    needs=(pip "$(echo "$out"/wheels/scenegaze-*-"cp${version/./}"-*.whl)[mqtt,metrics]")
    [[ $version != 3.10 ]] || needs+=('numpy<2') # for JetPack 6's builds of onnxruntime
    # The board's own Python asks, since `pip --python-version` would miss what only it needs.
    "$repo/build/arm/$version/bin/python-qemu" -m pip download --quiet --only-binary=:all: \
        --platform=manylinux{2014,_2_{17..35}}_aarch64 --dest "$out/wheels" "${needs[@]}"
done
echo "copy $out to the board, and run its install.sh there"
