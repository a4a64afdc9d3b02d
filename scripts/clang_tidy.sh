#!/bin/bash
# Runs clang-tidy on the given sources, with the build folder build/lint.
#
# Most of its time goes to the headers that a folder's files share, so several are read as one. A
# batch that fails, which a clash of private names can cause too, is halved until single files give
# the verdict. The few checks that look only at the main file see the others when BATCH=1.
set -euo pipefail

tidy() {
  local command=(clang-tidy-22 -p build/lint --quiet --extra-arg=-w)
  if (($# == 1)); then
    "${command[@]}" "$1"
    return
  fi
  local file half=$(($# / 2)) status=0
  for file in "${@:2}"; do command+=("--extra-arg=-include$PWD/$file"); done
  "${command[@]}" --header-filter='/(include/octavo|python/binding|src|tests)/.*\.(h|cpp)$' "$1" &>/dev/null && return
  echo "Halving the batch of $# files from $1."
  tidy "${@:1:half}" || status=1
  tidy "${@:half+1}" || status=1
  return $status
}
export -f tidy

# A batch on each line. Some files have flags of their own, and each program has its entry point.
printf '%s\n' "$@" | awk -v most="${BATCH:-24}" '
  { folder = $0; sub("/[^/]*$", "", folder) }
  !/^(python|src|tests)\// || /\/kernels\/|_fuzzer\.cpp$|\/(session\/model|oct_only)\.cpp$/ { folder = $0 }
  NR > 1 && (folder != last || count == most) { print ""; count = 0 }
  { printf "%s%s", count++ ? " " : "", $0; last = folder }
  END { print "" }' |
  xargs -L 1 -P "${JOBS:-$(nproc)}" bash -c 'tidy "$@"' tidy
