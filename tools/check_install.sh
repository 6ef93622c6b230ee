#!/usr/bin/env bash
# Checks that the wheel, the sdist and a git URL each install and run outside the checkout.
# usage: check_install.sh PYTHON   (one that has `build` and the trainer installed)
set -euo pipefail
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$python" -m build --outdir dist "$repo" >build.log 2>&1 || { cat build.log; exit 1; }
"$python" -c 'from scenegaze_trainer.simulate import Street; Street(1, 12).write("street.mp4")'
"$python" -m venv board
for source in dist/*.whl dist/*.tar.gz "git+file://$repo"; do
    board/bin/pip uninstall --quiet --yes scenegaze 2>/dev/null
    board/bin/pip install --quiet "$source"
    board/bin/scenegaze run street.mp4 --detector motion >gaze.jsonl
    grep -q '"yaw_deg":-\?[0-9]' gaze.jsonl
    echo "installs and runs: $(basename "$source")"
done

# A board has no SciPy, and the trainer's commands must say so, not crash.
if board/bin/scenegaze train street.mp4 --out b.gaze 2>error.txt; then exit 1; fi
grep -q "trainer's libraries" error.txt
