# Shared by the scripts: installs what is missing, and builds. Sourced, not run.
# shellcheck shell=bash
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$root"

# Outside the tree, so that every clone shares one set of downloads.
export FLOPSPY_DEPS=${FLOPSPY_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/flopspy}
# Not build/ itself: meson would ignore the options of a later `meson setup build`.
export FLOPSPY_BUILD=${FLOPSPY_BUILD:-$root/build/dev}

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Debian package names. Elsewhere they can only be named.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system. If a step fails, install the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || fail "ask an administrator to install: ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
        fail "could not install: ${missing[*]}"
}

# need_unpacked NAME PACKAGE...: for servers, which Debian would start if they were installed.
need_unpacked() {
    local folder=$FLOPSPY_DEPS/$1 package
    shift
    [ "$(cat "$folder/packages" 2>/dev/null)" != "$*" ] || return 0
    echo "Unpacking $*" >&2
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "$@" 2>/dev/null) ||
        fail "could not download: $*. Run apt-get update, and try again."
    for package in "$folder"/*.deb; do
        dpkg-deb -x "$package" "$folder"
        rm "$package"
    done
    echo "$*" >"$folder/packages"
}

# need_root NAME ARCHITECTURE PACKAGE...: another processor's packages, with all that they need.
need_root() {
    local folder=$FLOPSPY_DEPS/$1 package
    local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::State=$folder/apt"
        -o "Dir::State::status=$folder/apt/status" -o "Dir::Cache=$folder/apt" -o Debug::NoLocking=1)
    shift 2
    [ "$(cat "$folder/packages" 2>/dev/null)" != "$*" ] || return 0
    echo "Unpacking $* in $folder" >&2
    mkdir -p "$folder"/apt/{lists,archives}/partial
    touch "$folder/apt/status"
    "${apt[@]}" update 2>/dev/null || true # a source may lack that processor
    "${apt[@]}" install -y --download-only --no-install-recommends "$@" 2>/dev/null ||
        fail "could not download: $*"
    for package in "$folder"/apt/archives/*.deb; do
        dpkg-deb -x "$package" "$folder"
    done
    rm -r "$folder/apt"
    echo "$*" >"$folder/packages"
}

# need_python VENV REQUIREMENT...
need_python() {
    local folder=$1 requirement missing=()
    shift
    if ! "$folder/bin/python" -c 'import pip' 2>/dev/null; then
        need_packages python3-venv
        python3 -m venv --clear "$folder"
    fi
    for requirement in "$@"; do
        grep -qxF "$requirement" "$folder/installed" 2>/dev/null || missing+=("$requirement")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]} in $folder" >&2
    "$folder/bin/python" -m pip install -q "${missing[@]}" || fail "could not install: ${missing[*]}"
    printf '%s\n' "${missing[@]}" >>"$folder/installed"
}

# need_conda NAME ARGUMENT...: an environment from conda-forge, in $FLOPSPY_DEPS/NAME.
need_conda() {
    local folder=$FLOPSPY_DEPS/$1 tool
    shift
    [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
    tool=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "install micromamba, mamba or conda, to get these from conda-forge: $*"
    echo "Installing $* in $folder" >&2
    rm -rf "$folder"
    "$tool" create -y -q -p "$folder" --override-channels -c conda-forge "$@" >/dev/null ||
        fail "could not install from conda-forge: $*"
    echo "$*" >"$folder/installed"
}

# build [MESON OPTION...]
build() {
    need_packages gcc libc6-dev python3 meson ninja-build pkg-config libdw-dev libiberty-dev \
        libhiredis-dev libssl-dev scdoc
    local again=() log
    [ ! -e "$FLOPSPY_BUILD/build.ninja" ] || again=(--reconfigure)
    [ -z "${CI:-}" ] || set -- "$@" -Dwerror=true
    log=$(meson setup "${again[@]}" "$FLOPSPY_BUILD" "$@" 2>&1 && meson compile -C "$FLOPSPY_BUILD" 2>&1) ||
        fail "the build failed:"$'\n'"$(grep -v '^\[' <<<"$log")"
    # The Python package as a wheel lays it out, for PYTHONPATH.
    mkdir -p "$FLOPSPY_BUILD/site-packages"
    ln -sft "$FLOPSPY_BUILD/site-packages" "$root"/python/{flopspy,_flopspy_command.py}
    ln -sfn .. "$FLOPSPY_BUILD/site-packages/.flopspy.mesonpy.libs"
}

# build_variant NAME [MESON OPTION...]: beside the usual build.
build_variant() {
    FLOPSPY_BUILD=$FLOPSPY_BUILD-$1 build "${@:2}"
}
