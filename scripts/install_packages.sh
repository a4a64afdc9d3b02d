#!/bin/bash
# Installs the missing Debian packages of some sections of packages.txt.
#
#     scripts/install_packages.sh build test
set -euo pipefail

list=$(dirname "$0")/packages.txt
wanted=()
for section in "$@"; do
  if ! grep -qxF "[$section]" "$list"; then
    echo "$list has no section [$section]" >&2
    exit 2
  fi
  names=$(awk -v title="[$section]" '/^\[/ { on = $1 == title; next } on && /^[^#]/ { print $1 }' \
    "$list")
  mapfile -t -O "${#wanted[@]}" wanted <<<"$names"
done

if [[ -n ${OCTAVO_NO_INSTALL:-} ]]; then
  exit 0
elif ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get. Going on with its own versions of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  if ! dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed; then
    missing+=("$package")
  fi
done
((${#missing[@]} > 0)) || exit 0

echo "Installing missing packages: ${missing[*]}" >&2
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi
# One unreachable source fails the update, though the others may have all that is needed.
"${apt[@]}" update || echo "Going on with the package lists at hand." >&2
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
