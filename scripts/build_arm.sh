#!/bin/bash
# Cross-compiles the whole project for aarch64 in BUILD/arm, and runs its C++ tests under qemu.
# Debian's arm64 libraries are unpacked there, so the machine's own packages stay as they are.
#
#     scripts/build_arm.sh               everything
#     scripts/build_arm.sh octavo        only builds these targets
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install_packages.sh build arm

out=$(realpath -m "${BUILD:-build}/arm")
sysroot=$out/sysroot
jobs=${JOBS:-$(nproc)}

unpack_libraries() {
  local state=$out/apt packages deb link
  mkdir -p "$state"/{lists,archives}/partial "$sysroot"
  : >"$state/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
  mapfile -t packages < <(grep -oE '^(lib|nlohmann|zlib)\S*-dev' scripts/packages.txt | grep -v clang)
  "${apt[@]}" update || echo "Going on with the package lists at hand." >&2
  "${apt[@]}" install -y --download-only --no-install-recommends libstdc++-12-dev "${packages[@]}"
  for deb in "$state"/archives/*.deb; do dpkg-deb --extract "$deb" "$sysroot"; done
  # An absolute link would lead out to this machine's own files.
  find "$sysroot" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$sysroot$(readlink "$link")" "$link"
  done
  rm -rf "$state"
  touch "$sysroot/complete"
}

[[ -f $sysroot/complete ]] || unpack_libraries
cmake -S . -B "$out" -G Ninja --log-level=WARNING -DOCTAVO_TESTS=ON -DCMAKE_SYSROOT="$sysroot" \
  --toolchain "$PWD/cmake/aarch64-linux-gnu.cmake"
cmake --build "$out" --parallel "$jobs" --target "${@:-all}"
(($# > 0)) || ctest --test-dir "$out" --parallel "$jobs" --output-on-failure --no-tests=error
