#!/bin/bash
# Checks the committed tree as a stranger meets it, in a fresh Debian 12 root with no test material.
# It compiles the project twice, which CI cannot afford. Run it as root.
#
#     scripts/check_release.sh ROOT [STEP...]
#
# ROOT is made with debootstrap, unless it is there already. The steps, by default all in this order:
#
#     deb      installs BUILD/dist/*.deb, of `make deb`, and runs the main job
#     wheel    the same for BUILD/dist/*.whl, of `make wheel`, in a new virtual environment
#     missing  `pip install git+file://...` without a compiler must name the packages that it lacks
#     make     `make demo` and `make test` in a clean clone
#     pip      `pip install git+file://...` in a new virtual environment, and the main job
#
# Certificates in /usr/local/share/ca-certificates are trusted in the root too.
set -euo pipefail

data=/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
model=/release/octavo/demo/fashion.onnx

apt_install() { apt-get -qq install -y --no-install-recommends "$@" >/dev/null; }

new_venv() {
  apt_install python3-venv
  python3 -m venv --clear venv
}

command_job() { "$1" quantize $model --data $data --scale 255 -o command.onnx; }

python_job() {
  command_job venv/bin/octavo
  venv/bin/python -c "import octavo
octavo.quantize('$model', data='$data', scale=255).save('python.onnx')"
  cmp command.onnx python.onnx
}

# It takes its libraries away again, so that the wheel finds none of them.
step_deb() {
  apt_install /release/octavo_*.deb
  command_job octavo
  apt-get -qq purge -y --autoremove octavo >/dev/null
}

step_wheel() {
  new_venv
  venv/bin/pip install --quiet /release/octavo-*.whl
  python_job
}

step_missing() {
  new_venv
  if venv/bin/pip install git+file:///release/octavo &>pip.log; then
    echo "This step needs a root that has built nothing yet." >&2
    return 1
  fi
  grep -E 'apt-get install g\+\+ .*libprotobuf-dev.* python3-dev' pip.log || { cat pip.log && false; }
}

step_make() {
  make -C /release/octavo demo
  make -C /release/octavo test
}

step_pip() {
  /release/octavo/scripts/install_packages.sh build python
  new_venv
  venv/bin/pip install git+file:///release/octavo
  python_job
}

if [[ ${1:-} == --inside ]]; then
  apt-get -qq update
  apt_install ca-certificates dataset-fashion-mnist git make
  update-ca-certificates >/dev/null
  git clone --quiet /release/octavo.bundle /release/octavo
  for step in "${@:2}"; do
    printf '\n== %d:%02d  %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$step"
    cd "$(mktemp -d -p /release)"
    "step_$step"
  done
  echo "Passed: ${*:2}"
  exit
fi

if (($# == 0 || EUID != 0)); then
  echo "usage, as root: $0 ROOT [deb|wheel|missing|make|pip]..." >&2
  exit 2
fi
root=$(realpath -m "$1")
steps=("${@:2}")
((${#steps[@]} > 0)) || steps=(deb wheel missing make pip)
cd "$(dirname "$0")/.."

# The mark keeps this script out of any tree that is not its own.
if [[ ! -e $root ]]; then
  scripts/install_packages.sh release
  debootstrap --variant=minbase bookworm "$root" >/dev/null
  touch "$root/.octavo-release-check"
elif [[ ! -f $root/.octavo-release-check ]]; then
  echo "$root was not made by this script; name a folder that does not exist." >&2
  exit 2
fi

rm -rf --one-file-system "$root/release"
mkdir -p "$root/release" "$root/usr/local/share"
git bundle create --quiet "$root/release/octavo.bundle" HEAD
cp scripts/check_release.sh "$root/release"
for step in "${steps[@]}"; do
  case $step in
    deb) cp "${BUILD:-build}"/dist/*.deb "$root/release" ;;
    wheel) cp "${BUILD:-build}"/dist/*.whl "$root/release" ;;
    missing | make | pip) ;;
    *) echo "$step is not a step; see the top of $0" >&2 && exit 2 ;;
  esac
done
certificates=/usr/local/share/ca-certificates
[[ ! -d $certificates ]] || cp -r $certificates "$root/usr/local/share"

mount -t proc proc "$root/proc"
trap 'umount "$root/proc"' EXIT
chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
  DEBIAN_FRONTEND=noninteractive PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
  bash /release/check_release.sh --inside "${steps[@]}"
