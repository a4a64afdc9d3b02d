#!/bin/bash
# Builds the kernels and their tests for aarch64, and runs them under qemu on an emulated CPU that
# has the dot product instructions. That shows their results, and nothing about their speed.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install_packages.sh build test arm

out=${BUILD:-build}/aarch64
mkdir -p "$out/include"
ln -sfn /usr/include/fmt "$out/include/fmt"
gtest=/usr/src/googletest/googletest

compile() {
  local flags=(-O0)
  case $1 in
    */neon_dot.cpp) flags=(-O2 -march=armv8.2-a+dotprod) ;;
    */neon.cpp) flags=(-O2) ;;
  esac
  aarch64-linux-gnu-g++ -std=c++20 -ffp-contract=off -fno-math-errno "${flags[@]}" \
    -DFMT_HEADER_ONLY -Iinclude -Isrc -Itests -I"$out/include" -I"$gtest" -I"$gtest/include" \
    -c "$1" -o "$out/$(basename "$1").o"
}
export -f compile
export out gtest

# shellcheck disable=SC2016
printf '%s\n' src/kernels/{.,gemm,tables}/*.cpp src/base/{error,options,text}.cpp \
  tests/kernels/*_test.cpp "$gtest"/src/gtest{-all,_main}.cc |
  xargs -n 1 -P "${JOBS:-$(nproc)}" bash -c 'compile "$0"'
aarch64-linux-gnu-g++ -static -w "$out"/*.o -o "$out/kernels_test" 2>"$out/link.log" ||
  { cat "$out/link.log" && exit 1; }

qemu-aarch64 -cpu max "$out/kernels_test" --gtest_list_tests | grep /neon_dot >/dev/null
qemu-aarch64 -cpu max "$out/kernels_test" --gtest_brief=1
