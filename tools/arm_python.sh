#!/usr/bin/env bash
# Makes DIR/bin/python-qemu: an aarch64 Python that runs here as on a Cortex-A53, the weakest
# supported core. Needs micromamba, and Debian's qemu-user and gcc-aarch64-linux-gnu.
# usage: arm_python.sh VERSION DIR
set -euo pipefail
version=$1 prefix=$(realpath -m "$2")
[[ ! -x $prefix/bin/python-qemu ]] || exit 0
for program in micromamba qemu-aarch64 aarch64-linux-gnu-gcc; do
    command -v $program >/dev/null || { echo "error: $program is missing; see docs/board.md" >&2 && exit 1; }
done

micromamba create --quiet --yes --prefix "$prefix" --platform linux-aarch64 \
    --override-channels --channel conda-forge "python=$version" pip

# QEMU looks for each path in this folder first. The C library is the cross compiler's, and
# onnxruntime crashes on an x86's /proc/cpuinfo.
root=$prefix/sysroot
mkdir -p "$root/proc"
ln -sfn "$(dirname "$(realpath "$(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)")")" "$root/lib"
for ((core = 0; core < $(nproc --all); core++)); do
    printf '%s\t: %s\n' processor $core Features 'fp asimd evtstrm crc32 cpuid' \
        'CPU implementer' 0x41 'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd03 'CPU revision' 4
    echo
done >"$root/proc/cpuinfo"

# Python takes argv[0] for sys.executable, so its children and its venvs are emulated too.
cat >"$prefix/bin/python-qemu" <<END
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a53 -L "$root" -0 "\$0" "$prefix/bin/python$version" "\$@"
END
chmod +x "$prefix/bin/python-qemu"
