#!/bin/bash
# Packs a finished build as a wheel in BUILD/dist, with the shared libraries that it needs inside.
#
#     scripts/build_wheel.sh BUILD PYTHON
set -euo pipefail

build=$(realpath "$1")
python=$(realpath --no-symlinks "$2")
cd "$(dirname "$0")/.."
plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT

"$python" -m build --wheel --no-isolation --outdir "$plain" \
  -Ccmake.define.OCTAVO_PREBUILT="$build" -Cbuild.targets=all
rm -f "$build"/dist/octavo-*.whl
cc -shared -fPIC -Wall -Werror -Wl,-soname,libjbig.so.0 scripts/no_jbig.c -o "$plain/libjbig.so.0"
LD_LIBRARY_PATH=$plain PATH=$(dirname "$python"):$PATH \
  "$python" -m auditwheel repair -w "$build/dist" "$plain"/*.whl
