#!/usr/bin/env bash
# Builds the last commit's sdist, and a wheel from that, and checks that the wheel runs outside the
# checkout with a board's libraries alone. Needs the development venv on the PATH.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$repo" clone
python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
python -c 'from scenegaze_trainer.simulate import Street; Street(1, 12).write("street.mp4")'
python -m venv --without-pip board
python -m pip --python board/bin/python install --quiet --no-compile dist/*.whl
board/bin/scenegaze run street.mp4 --detector motion >gaze.jsonl
grep -q '"yaw_deg":-\?[0-9]' gaze.jsonl

# A page, a model or a table that pyproject.toml does not list would be missed only by users.
git -C clone ls-files edge trainer | grep -vE '\.(pyx|pxd)$' | cut -d/ -f2- | while read -r file; do
    compgen -G "board/lib/*/site-packages/$file" >/dev/null || { echo "the wheel lacks $file" && exit 1; }
done

# A board has no SciPy, and the trainer's commands must say so, not crash.
if board/bin/scenegaze train street.mp4 --out b.gaze 2>error.txt; then exit 1; fi
grep -q "trainer's libraries" error.txt
echo "the wheel from the sdist installs and runs"
