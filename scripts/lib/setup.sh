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
        apt-get install -y -qq --no-install-recommends -o APT::Keep-Downloaded-Packages=false \
        "${missing[@]}" >/dev/null ||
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

# wanted FILE: the packages that a file of pins/ was resolved from.
wanted() {
    sed -n '1s/^# wanted: //p' "$1"
}

# remove_unused FILE FOLDER: the large parts that the file's "# unused:" lines name.
remove_unused() {
    local pattern
    sed -n 's/^# unused: //p' "$1" | while read -r pattern; do
        find "$2" -path "$2/$pattern" -prune -exec rm -r {} +
    done
}

# need_python NAME [PACKAGE...]: the environment of pins/pypi/NAME.txt, in $FLOPSPY_DEPS/NAME. If
# packages are named, only they and what they need. It keeps a copy of its pins, to notice a change.
need_python() {
    local folder=$FLOPSPY_DEPS/$1 pins=pins/pypi/$1.txt request
    shift
    [ -f "$pins" ] || fail "there is no $pins."
    if ! cmp -s "$pins" "$folder/pins" || [ ! -x "$folder/bin/python" ]; then
        need_packages python3-venv
        python3 -m venv --clear "$folder"
        cp "$pins" "$folder/pins"
    fi
    ! grep -qsxF -e everything -e "${*:-everything}" "$folder/installed" || return 0
    request=(--no-deps --requirement "$pins")
    [ $# = 0 ] || request=(--constraint "$pins" "$@")
    echo "Installing ${*:-$pins} in $folder" >&2
    "$folder/bin/python" -m pip install -q --no-cache-dir "${request[@]}" ||
        fail "could not install ${*:-$pins}. If a version is gone, run: scripts/pin $pins"
    remove_unused "$pins" "$folder"
    echo "${*:-everything}" >>"$folder/installed"
}

# conda_create FOLDER ARGUMENT...: from conda-forge. The tool would keep each package a second time
# in its own cache, so it gets another, in which only the channel's index stays.
conda_create() {
    local downloads=$FLOPSPY_DEPS/conda-downloads tool status=0
    tool=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "install micromamba, mamba or conda, to get packages from conda-forge."
    mkdir -p "$downloads"
    {
        flock 9
        CONDA_PKGS_DIRS=$downloads "$tool" create -y -q --override-channels -c conda-forge -p "$@" || status=$?
        find "$downloads" -mindepth 1 -maxdepth 1 ! -name cache -exec rm -rf {} +
    } 9>"$downloads.lock"
    return "$status"
}

# need_conda NAME: the environment of pins/conda/NAME.txt, in $FLOPSPY_DEPS/NAME.
need_conda() {
    local folder=$FLOPSPY_DEPS/$1 pins=pins/conda/$1.txt request=(--no-deps)
    [ -f "$pins" ] || fail "there is no $pins."
    ! cmp -s "$pins" "$folder/pins" || return 0
    mapfile -t -O 1 request < <(grep -v '^#' "$pins")
    # The pinned builds are those for x86-64.
    [ "$(uname -m)" = x86_64 ] || read -ra request <<<"$(wanted "$pins" | sed "s/linux-64/linux-$(uname -m)/g")"
    echo "Installing $pins in $folder" >&2
    rm -rf "$folder"
    conda_create "$folder" "${request[@]}" >/dev/null ||
        fail "could not install $pins. If a version is gone, run: scripts/pin $pins"
    remove_unused "$pins" "$folder"
    cp "$pins" "$folder/pins"
}

# build [MESON OPTION...]
build() {
    need_packages gcc libc6-dev python3 meson ninja-build pkg-config libdw-dev libiberty-dev \
        libhiredis-dev libssl-dev libzydis-dev libzycore-dev scdoc
    local again=() log
    [ ! -e "$FLOPSPY_BUILD/build.ninja" ] || again=(--reconfigure)
    [ -z "${CI:-}" ] || set -- "$@" -Dwerror=true
    log=$(meson setup "${again[@]}" "$FLOPSPY_BUILD" "$@" 2>&1 && meson compile -C "$FLOPSPY_BUILD" 2>&1) ||
        fail "the build failed:"$'\n'"$(grep -v '^\[' <<<"$log")"
    # The Python package as a wheel lays it out, for PYTHONPATH.
    mkdir -p "$FLOPSPY_BUILD/site-packages"
    ln -sft "$FLOPSPY_BUILD/site-packages" "$root"/python/{flopspy,_flopspy_command.py,_flopspy_pytest.py}
    ln -sfn .. "$FLOPSPY_BUILD/site-packages/.flopspy.mesonpy.libs"
}

# build_variant NAME [MESON OPTION...]: beside the usual build.
build_variant() {
    FLOPSPY_BUILD=$FLOPSPY_BUILD-$1 build "${@:2}"
}
