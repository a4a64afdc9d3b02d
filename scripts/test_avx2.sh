#!/bin/bash
# Runs the end-to-end tests with ONNX Runtime, OpenVINO and LiteRT held to AVX2. Their integer
# kernels saturate there, which shows up a test whose oracle is exact only with VNNI.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$(scripts/python_env.sh test)

if ! grep -qwE 'avx512f|avx_vnni' /proc/cpuinfo; then
  echo "This CPU has nothing newer than AVX2, so 'make test' has already done that."
elif grep -qw cpuid_fault /proc/cpuinfo; then
  LD_PRELOAD=$(realpath "${BUILD:-build}/benchmarks/libavx2_only.so") \
    "$python" -m pytest -p no:faulthandler -n "${JOBS:-$(nproc)}" --dist loadgroup -m "not slow"
else
  echo "This CPU cannot hide its features, so the tests of single operators run on an emulated one."
  scripts/install_packages.sh arm
  qemu-x86_64 -cpu Haswell-noTSX "$python" -m pytest tests/e2e/formats/test_onnx_files.py -k test_node_gives
fi
