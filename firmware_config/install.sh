#!/usr/bin/env bash
# Installs, upgrades or removes the scenegaze service. docs/board.md is its manual.
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)

usage() {
    cat <<END
usage: sudo install.sh [NAME] [options]    install or upgrade; NAME adds a camera (default main)
       sudo install.sh --uninstall         remove the program; keep configs, bundles and events
       sudo install.sh --purge             remove those too

  --source SOURCE   the new camera: rpicam, argus, /dev/video0, rtsp://... (default: the profile's)
  --profile NAME    $(cd "$here/profiles" && echo *.toml | sed 's/\.toml//g') (default: by the board)
  --login USER      who may push and pull (default: the user of sudo); may be repeated
  --wheels DIR      install from these wheels, offline (default: wheels/ beside this script)
  --models DIR      take the models from here, offline (default: models/ beside this script)
  --python PATH     the Python to use (default /usr/bin/python3)
  --root DIR        put everything, users too, under DIR and start nothing; for trying it out
END
}

say() { echo "scenegaze: $*" >&2; }
fail() { say "error: $*" && exit 1; }

action=install name='' source='' profile='' wheels='' models='' python=/usr/bin/python3 root=''
logins=()
while (($#)); do
    case $1 in
        -h | --help) usage && exit ;;
        --uninstall | --purge) action=${1#--} ;;
        --*=*) set -- '' "${1%%=*}" "${1#*=}" "${@:2}" ;;
        --source | --profile | --login | --wheels | --models | --python | --root)
            [[ ${2-} ]] || fail "$1 needs a value; see --help"
            if [[ $1 == --login ]]; then logins+=("$2"); else printf -v "${1#--}" %s "$2"; fi
            shift
            ;;
        -*) fail "there is no option $1; see --help" ;;
        *)
            [[ ! $name ]] || fail "name one camera at a time; see --help"
            [[ $1 =~ ^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$ ]] ||
                fail "a camera's name is up to 40 letters, digits, - and _; give its address with --source"
            name=$1
            ;;
    esac
    shift
done

[[ ! $root ]] || root=$(realpath -m "$root")
root=${root%/}
[[ $root =~ ^[A-Za-z0-9_./-]*$ ]] || fail "--root may hold only letters, digits and _ . / -"
opt=$root/opt/scenegaze etc=$root/etc/scenegaze state=$root/var/lib/scenegaze
link=$root/usr/local/bin/scenegaze unit=$root/etc/systemd/system/scenegaze@.service
shopt -s nullglob
configs=("$etc"/*.toml)

# Our files name the places of a real board, which --root moves.
rooted() { sed -E "s#/(opt|etc|var/lib|var/cache)/scenegaze#$root&#g" "$@"; }
is_booted() { [[ ! $root && -d /run/systemd/system ]]; }
helper() { "$opt/bin/python" -I "$here/helper.py" "$@"; }
entry() { if [[ $root ]]; then grep -s "^$2:" "$root/etc/$1"; else getent "$1" "$2"; fi; }

check_system() {
    [[ $(uname -s) == Linux && $(command -v systemd-sysusers) ]] ||
        fail "the service needs Linux with systemd; elsewhere use \`pip install\` and \`scenegaze run\`"
    # Not uname: a 32-bit Raspberry Pi OS runs on a 64-bit kernel.
    [[ $(getconf LONG_BIT) == 64 ]] ||
        fail "this system is 32-bit, and onnxruntime has no build for that; flash the 64-bit image"
    if grep -qsE '^# R(2[0-9]|3[0-5]) ' "$root/etc/nv_tegra_release"; then
        fail "JetPack 4 and 5 have too old a Python; flash JetPack 6 or later"
    fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
        fail "$python is not Python 3.10 or later; upgrade the system, or name one with --python"
    python=$("$python" -I -c 'import os, sys; print(os.path.realpath(sys.executable))')
    [[ $root || ! $python =~ ^/(home|root)/ ]] ||
        fail "the service cannot reach $python in a home folder; name another with --python"
}

profile_of_board() {
    case $(tr -d '\0' 2>/dev/null <"$root/proc/device-tree/model") in
        *'Pi Zero 2'* | *'Pi 3'* | *'Compute Module 3'*) echo pi-zero-2w ;;
        *'Pi 4'* | *'Compute Module 4'*) echo pi4 ;;
        *'Pi 5'* | *'Compute Module 5'*) echo pi5 ;;
        *Orin*) echo jetson-orin ;;
        *) echo generic ;;
    esac
}

settle_options() {
    ((${#configs[@]})) || name=${name:-main}
    if [[ ! $name || -e $etc/$name.toml ]]; then
        [[ ! $source$profile ]] ||
            fail "--source and --profile describe a new camera; give it a new name, or edit the config in $etc"
    elif ((${#configs[@]})); then
        [[ $source ]] || fail "$name would be a further camera; say which with --source"
    fi
    profile=${profile:-$(profile_of_board)}
    [[ -f $here/profiles/$profile.toml ]] || fail "there is no profile '$profile'; see --help"
    [[ $wheels || ! -d $here/wheels ]] || wheels=$here/wheels
    [[ $models || ! -d $here/models ]] || models=$here/models
    [[ $wheels || -f $here/../pyproject.toml ]] ||
        fail "there is nothing to install here; run this from a kit or a clone, or give --wheels"
    ((${#logins[@]})) || [[ $root || ${SUDO_USER:-root} == root ]] || logins=("$SUDO_USER")
    for login in "${logins[@]}"; do
        entry passwd "$login" >/dev/null || fail "there is no user '$login'; check --login"
    done
}

# The old program waits beside the new one, which a failure or a power cut may leave half done.
put_back() {
    if [[ -d $opt.old ]]; then
        rm -rf "$opt" && mv "$opt.old" "$opt"
        say "the version that was installed before is in place again"
    fi
}

install_program() {
    put_back
    rm -rf "$opt.spare"
    if [[ -d $opt ]]; then cp -al "$opt" "$opt.spare" && mv "$opt.spare" "$opt.old"; fi
    trap put_back EXIT
    # A venv is bound to one version of Python. Without pip, because JetPack ships no ensurepip.
    [[ -d $opt/lib/$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])') ]] ||
        rm -rf "${opt:?}"/{bin,include,lib,lib64}
    rm -f "$opt/pyvenv.cfg" "$opt"/bin/python*
    "$python" -I -m venv --without-pip "$opt"
    helper libraries "$python" "${wheels:-$here/..}"
    helper models "$opt/models" "$models"
    for config in "${configs[@]}"; do
        helper check "$config" || say "warning: mend that config; until then its camera runs on the last good one, if it has one"
    done
    if [[ $name && ! -e $etc/$name.toml ]]; then
        new_config=$(rooted "$here/camera.toml" | helper config "$name" "$here/profiles/$profile.toml" "$source")
    fi
    sync -f "$opt"
    if [[ -d $opt.old ]]; then mv "$opt.old" "$opt.spare" && rm -rf "$opt.spare"; fi
    mkdir -p "$(dirname "$link")" "$(dirname "$unit")"
    ln -sfn "$opt/bin/scenegaze" "$link"
    rooted "$here/scenegaze@.service" | place "$unit" 644 0
}

# Writes stdin to a file, whole or not at all, with this mode and group.
place() {
    install -T -m "$2" -g "$3" /dev/stdin "$1.partial"
    sync "$1.partial"
    mv -T "$1.partial" "$1"
}

add_users() {
    {
        echo 'u scenegaze - "scenegaze daemon" /var/lib/scenegaze'
        for group in video render; do
            if entry group $group >/dev/null; then echo "m scenegaze $group"; fi
        done
        for login in "${logins[@]}"; do echo "m $login scenegaze"; done
    } | systemd-sysusers ${root:+"--root=$root"} -
    uid=$(entry passwd scenegaze | cut -d: -f3) gid=$(entry group scenegaze | cut -d: -f3)
}

add_camera() {
    install -d -m 2770 -g "$gid" "$etc"
    install -d -m 750 -g "$gid" "$state"
    [[ -e $etc/secrets.env ]] ||
        echo '# NAME=value, one a line, for the configs beside this file.' | place "$etc/secrets.env" 660 "$gid"
    if [[ ${new_config-} ]]; then
        place "$etc/$name.toml" 660 "$gid" <<<"$new_config"
        say "wrote $etc/$name.toml from the profile $profile"
    fi
    for config in "$etc"/*.toml; do
        install -d -m 2770 -o "$uid" -g "$gid" "$state/$(basename "$config" .toml)"
    done
}

# An upgrade leaves a camera off that was switched off. After --uninstall, all come back.
start_cameras() {
    local wanted=(${name:+"$etc/$name.toml"})
    [[ $was_installed ]] || wanted=("$etc"/*.toml)
    for config in "${wanted[@]}"; do
        systemctl ${root:+"--root=$root"} --quiet enable "scenegaze@$(basename "$config" .toml)"
    done
    is_booted || return 0
    systemctl daemon-reload
    local failed=''
    for config in "$etc"/*.toml; do
        service=scenegaze@$(basename "$config" .toml)
        if systemctl --quiet is-enabled "$service" || systemctl --quiet is-active "$service"; then
            systemctl restart "$service" || failed+=" -u $service"
        fi
    done
    [[ ! $failed ]] || fail "it is installed, but does not start; see \`journalctl -e$failed\`"
}

uninstall() {
    [[ ! $name ]] || fail "--$action removes every camera; to retire one, run \`systemctl disable --now scenegaze@$name\`"
    if is_booted; then systemctl stop 'scenegaze@*'; fi
    rm -f "$link" "$unit" "$root"/etc/systemd/system/*.wants/scenegaze@*.service
    rm -rf "$opt".{old,spare} "${opt:?}"/{bin,include,lib,lib64,share,pyvenv.cfg} "$root/var/cache/scenegaze"
    if [[ $action == purge ]]; then
        rm -rf "$opt" "$etc" "$state" "$root"/etc/systemd/system/scenegaze@*.d
        if entry passwd scenegaze >/dev/null; then userdel ${root:+--prefix "$root"} scenegaze; fi
        if entry group scenegaze >/dev/null; then groupdel ${root:+--prefix "$root"} scenegaze; fi
        say "removed, with every config, bundle, event and recording"
    else
        say "removed; $etc, $state and $opt/models are kept, and --purge would delete them"
    fi
    if is_booted; then systemctl daemon-reload; fi
}

[[ $action != install ]] || check_system
((EUID == 0)) || fail "this needs root; run it with sudo"
if [[ $action != install ]]; then
    uninstall
    exit
fi
settle_options
was_installed=$([[ ! -f $unit ]] || echo yes)
install_program
add_users
add_camera
start_cameras
say "installed $("$link" --version); log in again, then run \`scenegaze doctor\`"
