#!/bin/bash
# Builds fuzz targets and runs each for a while, under caps on memory and time.
#
#   scripts/fuzz.sh [--seconds N] [--keep-going] [--seed-from FOLDER] [NAME...]
#
# NAME is that of a tests/fuzz/NAME_fuzzer.cpp; the default is all of them. An empty corpus is
# seeded with the files that the target's tests write, which needs `make test` to have been built.
# --seed-from takes them from a folder instead. --keep-going collects findings instead of stopping
# at the first. They land in $CORPUS/NAME-findings; `build/fuzz/fuzz_NAME FILE` repeats one.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${BUILD:-build}
corpora=${CORPUS:-$build/fuzz/corpus}
most_bytes=16384
seconds=300
seed_from=
mode=()
while [[ ${1:-} == --* ]]; do
  case $1 in
    --seconds) seconds=$2 && shift ;;
    --seed-from) seed_from=$2 && shift ;;
    --keep-going) mode=(-fork=1 -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1) ;;
    *) echo "$1 is not an option; see the top of $0" >&2 && exit 2 ;;
  esac
  shift
done
names=("$@")
[[ $# -gt 0 ]] || mapfile -t names < <(basename -s _fuzzer.cpp tests/fuzz/*_fuzzer.cpp)

# The targets write files by the thousand, so memory is the place for them.
scratch=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
written=$(mktemp -d)
trap 'rm -rf "$scratch" "$written"' EXIT

# The words after "// KEY:" in a target's source.
declared() { sed -n "s|^// $2: ||p" "tests/fuzz/$1_fuzzer.cpp" | tr ' ' '\n'; }

python() { OCTAVO=$build/octavo "${PYTHON:-$(scripts/python_env.sh test)}" "$@"; }

run_tests() {
  local test
  declared "$1" Tests | while read -r test; do
    [[ -d $written/$test ]] && continue
    mkdir "$written/$test"
    if [[ -f tests/fuzz/$test ]]; then
      python "tests/fuzz/$test" "$written/$test"
    elif [[ $test == *.py ]]; then
      python -m pytest -q --basetemp "$written/$test" -o tmp_path_retention_policy=all \
        tests/e2e/*/"$test"
    else
      OCTAVO_KEEP_FILES=$written/$test "$build/tests/$test" --gtest_brief=1
    fi
  done
}

# take_seeds NAME FOLDER...
take_seeds() {
  local pattern file suffix suffixes count=0
  while IFS=+ read -r pattern suffixes; do
    while read -r file; do
      {
        cat "$file"
        for suffix in ${suffixes//+/ }; do
          printf '\n--next file--\n'
          [[ ! -f ${file%.*}$suffix ]] || cat "${file%.*}$suffix"
        done
      } >"$corpora/$1/seed-$count"
      count=$((count + 1))
    done < <(find "${@:2}" -type f -name "$pattern" -size "-${most_bytes}c")
  done < <(declared "$1" Seeds)
}

scripts/install_packages.sh build sanitize
if [[ ! -f $build/fuzz/CMakeCache.txt ]]; then
  cmake -S . -B "$build/fuzz" -G Ninja -DOCTAVO_FUZZ=ON -DCMAKE_CXX_COMPILER="${CXX:-clang++-22}"
fi
cmake --build "$build/fuzz" --parallel "${JOBS:-$(nproc)}" --target "${names[@]/#/fuzz_}"

# The sanitizers look only for that of their own version, but any will do.
ASAN_SYMBOLIZER_PATH=$(command -v llvm-symbolizer) && export ASAN_SYMBOLIZER_PATH

status=0
for name in "${names[@]}"; do
  corpus=$corpora/$name
  mkdir -p "$corpus" "$corpus-findings"
  if [[ $seed_from ]]; then
    take_seeds "$name" "$seed_from"
  elif [[ -z $(ls "$corpus") ]]; then
    run_tests "$name"
    take_seeds "$name" "$written"
  fi
  extras=()
  [[ ! -d tests/fuzz/${name}_seeds ]] || extras+=("tests/fuzz/${name}_seeds")
  [[ ! -f tests/fuzz/$name.dict ]] || extras+=("-dict=tests/fuzz/$name.dict")

  touch "$scratch/start"
  TMPDIR=$scratch UBSAN_OPTIONS=print_stacktrace=1 "$build/fuzz/fuzz_$name" "${mode[@]}" \
    -max_total_time="$seconds" -timeout="${TIMEOUT:-25}" -rss_limit_mb=2560 -max_len=$most_bytes \
    -artifact_prefix="$corpus-findings/" "$corpus" "${extras[@]}" >"$corpus.log" 2>&1 || status=1
  echo "$name: $(grep -E '^#[0-9]+' "$corpus.log" | tail -1)"
  grep -E '^SUMMARY|runtime error' "$corpus.log" | sort | uniq -c || true
  if find "$corpus-findings" -type f -newer "$scratch/start" ! -name 'slow-*' | grep .; then
    status=1
  fi
done
exit $status
