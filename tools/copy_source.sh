#!/usr/bin/env bash
# Copies what a build needs into DIR, so that an unusual build leaves nothing in the checkout.
# usage: copy_source.sh DIR
set -euo pipefail
mkdir -p "$1"
tar -C "$(dirname "$0")/.." -c --exclude='*.so' --exclude=__pycache__ --exclude='*.egg-info' \
    edge trainer setup.py pyproject.toml README.md | tar -C "$1" -x
