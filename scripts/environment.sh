# Sourced by the other scripts. It keeps a virtual environment in the checkout, and puts it first on PATH.

root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv

fail() {
    echo "hipdriver: $1" >&2
    exit 3
}

# require_extras "cuda dev": installs the checkout, unless that was done with these extras and this pyproject.toml.
require_extras() {
    stamp=$venv/installed-$({ echo "$root"; cat "$root/pyproject.toml"; } | cksum | cut -d ' ' -f 1)
    missing=
    for extra in base $1; do [ -e "$stamp/$extra" ] || missing=yes; done
    if [ -n "$missing" ]; then
        echo "Setting up $venv${1:+ with these extras: ${1# }}. This happens only once." >&2
        [ -x "$venv/bin/pip" ] || "$(find_python)" -m venv "$venv" >&2 ||
            fail "cannot make a virtual environment; it needs Python 3.11 or newer, with venv (on Debian: python3-venv)"
        "$venv/bin/python" -m pip install --quiet --quiet --disable-pip-version-check \
            --editable "$root${1:+[$(echo $1 | tr ' ' ,)]}" >&2 || fail "pip could not install the dependencies"
        "$venv/bin/python" -m compileall -q "$root/driver" "$root/refs" >&2 || true
        mkdir -p "$stamp"
        for extra in base $1; do : >"$stamp/$extra"; done
    fi
    PATH=$venv/bin:$PATH
    export PATH
}

find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo false
}

# What scripts/test and scripts/lint need. NVRTC compiles without a GPU.
DEVELOPMENT="cluster cuda dev report"
