#!/bin/bash
# Brings a Python environment in the cache up to date, and prints the path of its interpreter.
#
#     scripts/python_env.sh wheel     for building the binding and its wheel
#     scripts/python_env.sh test      the same one, with what the tests and benchmarks need added
#     scripts/python_env.sh lint      the same one, with ruff and mypy added
#     scripts/python_env.sh export    PyTorch, for export_models.py and demo/train.py
#     scripts/python_env.sh peers     the converters and runtimes that only the wide benchmark needs
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${OCTAVO_CACHE:-$HOME/.cache/octavo}

case ${1:-} in
  wheel) folder=$cache/python lists=(scripts/requirements-wheel.txt) ;;
  test) folder=$cache/python lists=(scripts/requirements-wheel.txt tests/e2e/requirements.txt) ;;
  lint) folder=$cache/python lists=(scripts/requirements-{wheel,lint}.txt tests/e2e/requirements.txt) ;;
  export) folder=$cache/python-export lists=(scripts/requirements-export.txt) ;;
  peers) folder=$cache/python-peers lists=(scripts/requirements-peers.txt) ;;
  *) echo "usage: $0 wheel|test|lint|export|peers" >&2 && exit 2 ;;
esac
python=$folder/bin/python

install_with_pip() {
  "$python" -m pip --version &>/dev/null || python3 -m venv --clear "$folder"
  "$python" -m pip install --quiet --disable-pip-version-check --no-compile -r "$@"
}

# PyPI's PyTorch brings gigabytes of CUDA libraries. conda-forge has a build without them.
install_with_micromamba() {
  local packages
  mapfile -t packages < <(sed -e '/^#/d' -e 's/^torch==/pytorch-cpu==/' "$1")
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
    python=3.11 pip "${packages[@]}"
}

# The list says why it needs Python 3.12, and why pip must not look at its packages' dependencies.
install_peers() {
  rm -rf "$folder"
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      python=3.12 pip
  elif command -v python3.12 >/dev/null; then
    python3.12 -m venv "$folder"
  else
    echo "The peers' environment needs python3.12 or micromamba; install either." && exit 1
  fi
  install_with_pip "$1" --no-deps
}

# An environment keeps a copy of each list that it has installed in full.
for list in "${lists[@]}"; do
  installed=$folder/$(basename "$list")
  if [[ -x $python ]] && cmp -s "$root/$list" "$installed"; then
    continue
  fi
  echo "Installing $list into $folder"
  if [[ $1 == peers ]]; then
    install_peers "$root/$list"
  elif [[ $1 == export ]] && command -v micromamba >/dev/null; then
    install_with_micromamba "$root/$list"
  else
    install_with_pip "$root/$list"
  fi
  cp "$root/$list" "$installed"
done >&2

echo "$python"
