#!/bin/bash
# Builds the kernels and their tests for aarch64, and runs them under qemu on an emulated CPU that
# has the dot product and i8mm instructions. That shows their results, and nothing about their speed.
# The microkernels get the flags of a release, because benchmarks/inner_loops.py analyzes them.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install_packages.sh build test arm

out=${BUILD:-build}/aarch64
mkdir -p "$out/include"
rm -f "$out"/*.o
ln -sfn /usr/include/fmt "$out/include/fmt"
gtest=/usr/src/googletest/googletest

compile() {
  local flags=(-O0) release=(-O3 -fno-schedule-insns)
  case $1 in
    */neon_i8mm.cpp) flags=("${release[@]}" -march=armv8.2-a+dotprod+i8mm) ;;
    */neon_dot.cpp) flags=("${release[@]}" -march=armv8.2-a+dotprod) ;;
    */neon.cpp) flags=("${release[@]}") ;;
  esac
  aarch64-linux-gnu-g++ -std=c++20 -ffp-contract=off -fno-math-errno "${flags[@]}" \
    -DFMT_HEADER_ONLY -Iinclude -Isrc -Itests -I"$out/include" -I"$gtest" -I"$gtest/include" \
    -c "$1" -o "$out/${1//\//-}.o"
}
export -f compile
export out gtest

# shellcheck disable=SC2016
printf '%s\n' src/kernels/{.,gemm,tables}/*.cpp src/base/{error,options,text}.cpp \
  tests/kernels/*_test.cpp "$gtest"/src/gtest{-all,_main}.cc |
  xargs -n 1 -P "${JOBS:-$(nproc)}" bash -c 'compile "$0"'
aarch64-linux-gnu-g++ -static -w "$out"/*.o -o "$out/kernels_test" 2>"$out/link.log" ||
  { cat "$out/link.log" && exit 1; }

# expect_isas CPU NAMES: fails unless the tests find just these instruction sets on the emulated CPU.
expect_isas() {
  local found
  found=$(qemu-aarch64 -cpu "$1" "$out/kernels_test" --gtest_list_tests |
    grep -oE '/neon\w*' | sort -u | tr -d / | xargs)
  [[ $found == "$2" ]] || { echo "On $1, expected '$2' and found '$found'." >&2 && exit 1; }
}
expect_isas cortex-a72 "neon"
expect_isas neoverse-n1 "neon neon_dot"
expect_isas max "neon neon_dot neon_i8mm"
qemu-aarch64 -cpu max "$out/kernels_test" --gtest_brief=1
