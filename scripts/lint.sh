#!/bin/bash
# Runs clang-format, clang-tidy, ruff, mypy and shellcheck, and reports all that they find.
#
#     scripts/lint.sh                      the whole project
#     scripts/lint.sh src/ir tests/ir      only these files and folders, named from the root
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install_packages.sh build test python lint
python=$(scripts/python_env.sh lint)

names=$(git ls-files --cached --others --exclude-standard -- "$@")
if [[ -z $names ]]; then
  echo "No file of the project matches: $*" >&2
  exit 2
fi
mapfile -t files <<<"$names"
failed=()

# check PATTERN COMMAND...: gives the command the files whose names match, if there are any.
check() {
  local file matches=()
  for file in "${files[@]}"; do
    if [[ $file =~ $1 && -f $file ]]; then matches+=("$file"); fi
  done
  shift
  ((${#matches[@]} > 0)) || return 0
  echo "$* (${#matches[@]} files)"
  "$@" "${matches[@]}" || failed+=("$*")
}

# Version 22 does not search system headers, which makes it more than twice as fast as Debian's
# default. It cannot read GCC's precompiled headers, so it has a build folder without them.
clang_tidy() {
  cmake -S . -B build/lint -G Ninja -DOCTAVO_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
    -DOCTAVO_PYTHON=ON -DPython_EXECUTABLE="$python" >/dev/null &&
    cmake --build build/lint --target octavo_schemas >/dev/null &&
    scripts/clang_tidy.sh "$@"
}

ruff() { "$python" -m ruff "$@"; }
mypy() { "$python" -m mypy "$@"; }

check '\.(cpp|h)$' clang-format-14 --dry-run --Werror
check '\.pyi?$' ruff format --check --quiet
check '\.pyi?$' ruff check --quiet
check '^(benchmarks|demo|python|scripts)/.*\.pyi?$' mypy --no-error-summary
check '\.sh$|^\.ci/run$' shellcheck
check '\.cpp$' clang_tidy

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
