#!/usr/bin/env bash
# Builds both Dockerfiles with buildah, and trains in each image as several users.
# No image is pulled. The base images are stand-ins: a minimal Debian with this machine's
# Go and CUDA's headers, so the check shows nothing about NVIDIA's own images.
# The CUDA image also trains through the stand-in driver, which is not a GPU.
# It needs root, Go, g++, Debian's buildah and debootstrap, and CUDA's headers under CUDA_HOME.
set -euo pipefail
# shellcheck source=scripts/cuda-env.sh
. "$(dirname "$0")/cuda-env.sh"
cd "$root"
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

echo "== the stand-in base images"
# The Debian tree takes minutes to make, so it is kept for the next run.
debian=${XDG_CACHE_HOME:-$HOME/.cache}/trainer-ci/debian-tree
if [ ! -d "$debian" ]; then
  rm -rf --one-file-system "$debian.partial"
  mkdir -p "$debian.partial"
  debootstrap --variant=minbase --include=ca-certificates,gcc,libc6-dev,git stable "$debian.partial" >/dev/null
  rm "$debian.partial"/var/cache/apt/archives/*.deb
  mv "$debian.partial" "$debian"
fi
base=$(buildah from scratch)
tree=$(buildah mount "$base")
cp -a "$debian/." "$tree"
cp -a "$(go env GOROOT)" "$tree/usr/local/go"
mkdir -p "$tree/usr/local/cuda/compat"
cp -aL "$cuda_include" "$tree/usr/local/cuda/include"
# NVIDIA's images hold a copy of the driver's library, and demand a driver of their own version.
touch "$tree/usr/local/cuda/compat/libcuda.so.1"
version=$(sed -n 's/^ARG CUDA_VERSION=//p' Dockerfile.cuda)
buildah config --env "NVIDIA_REQUIRE_CUDA=cuda>=${version%.*}" \
  --env PATH=/usr/local/go/bin:/usr/local/bin:/usr/sbin:/usr/bin \
  --env GOPROXY=off --env GOMODCACHE=/modules --env GOCACHE=/cache --env GOFLAGS=-buildvcs=false "$base"
buildah commit --quiet --rm "$base" golang:1.26 >/dev/null
buildah tag golang:1.26 "nvidia/cuda:$version-"{devel,runtime}-ubuntu24.04
go mod download

# field NAME FILE FIELD prints one field of a report in the working folder of the container NAME.
field() {
  sed -n "s/^  \"$3\": \(.*[^,]\),\?$/\1/p" "$(buildah mount "$1")/home/trainer/$2"
}

# owner NAME FILE prints the user who wrote a file there.
owner() { stat --format=%u "$(buildah mount "$1")/home/trainer/$2"; }

# check NAME DOCKERFILE builds an image, and leaves a container of it called NAME.
check() {
  local name=$1 user accuracy
  echo "== $2 builds, and any user can write to its folders"
  buildah build --quiet --pull=never --volume "$(go env GOMODCACHE):/modules" --volume "$(go env GOCACHE):/cache" \
    --file "$2" --tag "trainer:$name" . >/dev/null
  buildah from --quiet --pull=never --name "$name" "trainer:$name" >/dev/null
  buildah run "$name" -- trainer doctor
  for user in 10001 1000 1000:1000; do
    # Each user replaces the weights of the one before.
    buildah run --user "$user" "$name" -- trainer launch --workers 2 --steps 20 \
      --checkpoint-dir "run-$user" --save weights.safetensors --report "/tmp/report-$user.json" >/dev/null
    test "$(owner "$name" weights.safetensors)" = "${user%:*}"
  done

  echo "== $2 trains the reference job as its own ordinary user"
  # Unlike Docker, buildah does not put the entry point before the command.
  test "$(buildah inspect --format '{{.Docker.Config.Entrypoint}}' "$name")" = "[trainer]"
  buildah run "$name" -- trainer launch --report report.json >/dev/null
  test "$(owner "$name" report.json)" = 10001
  accuracy=$(field "$name" report.json test_accuracy)
  echo "the accuracy is $accuracy, and must be from 0.855 to 0.901"
  awk -v accuracy="$accuracy" 'BEGIN { exit !(accuracy >= 0.855 && accuracy <= 0.901) }'
}
check cpu Dockerfile
check cuda Dockerfile.cuda

echo "== the CUDA image trains through the stand-in driver, and ends with the CPU's loss"
# The library is mounted from outside, as NVIDIA's container toolkit mounts the real driver.
driver=$(scripts/standin.sh printenv LD_LIBRARY_PATH)
buildah run --volume "$driver:/driver:ro" --env LD_LIBRARY_PATH=/driver cuda -- \
  trainer launch --cuda 0 --steps 20 --report driver.json >/dev/null
buildah run cuda -- trainer launch --cuda -1 --steps 20 --report cpu.json >/dev/null
test "$(owner cuda driver.json)" = 10001
field cuda driver.json device | grep 'cuda (stand-in'
awk -v driver="$(field cuda driver.json loss)" -v cpu="$(field cuda cpu.json loss)" \
  'BEGIN { print "the losses are", driver, "and", cpu; exit !(cpu > 0 && (driver - cpu) ^ 2 < 1e-8) }'

echo "== the CUDA image asks no more of the driver than the program does"
test "$(buildah run cuda -- printenv NVIDIA_REQUIRE_CUDA)" = "cuda>=12.0"
buildah run cuda -- test ! -e /usr/local/cuda/compat
echo "passed under $(buildah --version)"
