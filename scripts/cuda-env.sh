# shellcheck shell=bash
# Sourced by the GPU scripts. Finds the headers of CUDA 12 or 13, under CUDA_HOME,
# beside nvcc or in /usr/local/cuda, and sets what `go build -tags gpu` needs.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if [ -z "${CUDA_HOME:-}" ] && command -v nvcc >/dev/null; then
  CUDA_HOME=$(dirname "$(dirname "$(command -v nvcc)")")
fi
export CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}

cuda_include=
for dir in "$CUDA_HOME"/include "$CUDA_HOME"/targets/*/include; do
  if [ -f "$dir/cuda.h" ]; then cuda_include=$dir; fi
done
if [ -z "$cuda_include" ]; then
  echo "no cuda.h under $CUDA_HOME: install the CUDA 12 or 13 toolkit, and set CUDA_HOME to it" >&2
  exit 1
fi

# A #cgo line of ours would not reach gorgonia.org/cu, which needs both folders.
export CGO_ENABLED=1
export CGO_CFLAGS="-O2 -Wno-deprecated-declarations '-I$root/kernels/cuda/include' '-I$cuda_include'"

# The driver is loaded after the program starts, so its symbols must be bound lazily. Some
# toolchains bind early by default, and Go does not allow this flag in a #cgo line.
# It is added only once, so that a script called by another shares its build cache.
if [[ ${CGO_LDFLAGS:-} != *-Wl,-z,lazy ]]; then
  export CGO_LDFLAGS="${CGO_LDFLAGS:+$CGO_LDFLAGS }-Wl,-z,lazy"
fi

# write_kernel_source FOLDER writes FOLDER/kernels.cu, which includes every file of kernels.
# They are in the same order in any locale, so that the fatbin is reproducible.
write_kernel_source() {
  local file
  for file in "$root"/kernels/cuda/device/*.cuh; do
    echo "#include \"${file##*/}\""
  done | LC_ALL=C sort >"$1/kernels.cu"
}

# require_cuda_tools NAME... puts the toolkit's programs first on the path, and stops if one is missing.
require_cuda_tools() {
  local tool
  PATH=$CUDA_HOME/bin:$PATH
  for tool in "$@"; do
    if ! command -v "$tool" >/dev/null; then
      echo "no $tool in $CUDA_HOME/bin or on the path: install the CUDA toolkit's cuda-$tool" >&2
      exit 1
    fi
  done
}

# standin_library OUTPUT ARGUMENT... compiles one of the libraries that stand in for NVIDIA's.
standin_library() {
  g++ -std=c++17 -O2 -march=native -ffp-contract=off -fcf-protection=none -fno-strict-aliasing \
    -Wall -Werror -Wno-unknown-pragmas -shared -fPIC -I"$cuda_include" -o "$@"
}

# build_once NAME FUNCTION INPUT... prints the name of a folder under build/ in which FUNCTION has run.
# It runs again only if an input file has changed, or the commands, the compiler or the kind of CPU.
build_once() {
  local key folder
  set -e # A command substitution does not inherit it.
  key=$({
    cat "${@:3}"
    declare -f "$2" standin_library
    g++ -march=native -E -v - </dev/null 2>&1
  } | sha256sum)
  folder=$root/build/cuda/$1-${key:0:16}
  mkdir -p "$folder"
  (
    cd "$folder"
    flock 9
    if [ ! -e complete ]; then "$2" >&2; fi
    touch complete
  ) 9>"$folder/lock"
  echo "$folder"
}
