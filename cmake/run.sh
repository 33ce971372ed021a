# shellcheck shell=bash
# What examples/run, tests/run, benchmarks/run and .ci/run share. It writes only to stderr, and never changes folder.
#
#   MERCER_BUILD_DIR    where to build, in place of build/NAME
#   MERCER_CMAKE_ARGS   more arguments for CMake, separated by spaces
#   CXX, CXXFLAGS, CMAKE_BUILD_PARALLEL_LEVEL   as CMake reads them

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

# install_packages PACKAGE...: on Debian and Ubuntu, installs those that are missing. Fails elsewhere.
install_packages() {
  have apt-get || return 1
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || { say "Installing ${missing[*]} needs root, and there is no sudo."; return 1; }
    as_root=(sudo "${as_root[@]}")
  fi
  say "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq </dev/null >&2 || true  # one broken source need not stop the others
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

# need COMMAND[:PACKAGE]...: installs the commands that are missing, or stops and names them.
need() {
  local tool packages=()
  for tool in "$@"; do have "${tool%%:*}" || packages+=("${tool#*:}"); done
  ((${#packages[@]} == 0)) || install_packages "${packages[@]}" || die "please install ${packages[*]}."
}

# make_venv FOLDER PIP_ARGUMENT...: a Python environment with these packages.
make_venv() {
  local folder=$1
  shift
  if [[ ! -x $folder/bin/pip ]]; then
    need python3
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv || die "please install Python's venv."
    python3 -m venv "$folder" >&2
  fi
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" </dev/null >&2
}

# Prints the CMake argument that selects Eigen 5, from conda-forge or else from its makers. Fails if it cannot be had.
eigen5_argument() {
  local prefix=$root/build/eigen5
  local config=$prefix/share/eigen3/cmake
  if [[ ! -d $config ]] && have micromamba; then
    say "Installing Eigen 5 from conda-forge into $prefix"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'eigen>=5,<6' </dev/null >&2 || true
  fi
  if [[ ! -d $config ]]; then
    need_build_tools
    cmake -D "prefix=$prefix" -P "$root/cmake/install_eigen5.cmake" >&2 || return 1
  fi
  echo "-DEigen3_DIR=$config"
}

need_build_tools() {
  local tools=(cmake)
  have "${CXX:-c++}" || tools+=(g++)
  have make || tools+=(ninja:ninja-build)
  need "${tools[@]}"
}

# configure NAME CMAKE_ARGUMENT...: sets build_dir. Libraries that the chosen programs lack are installed with apt-get,
# and failing that are downloaded by CMake.
configure() {
  build_dir=${MERCER_BUILD_DIR:-$root/build/$1}
  shift
  need_build_tools
  mkdir -p "$build_dir"
  build_dir=$(cd "$build_dir" && pwd)
  local lacking=$build_dir/missing_packages.txt log=$build_dir/configure.log stamp=$build_dir/arguments.txt
  local arguments=(-S "$root" -B "$build_dir" "-DMERCER_MISSING_LIST=$lacking" "$@")
  # shellcheck disable=SC2206  # split on purpose
  arguments+=(${MERCER_CMAKE_ARGS:-})
  [[ -f $stamp && $(<"$stamp") == "${arguments[*]}" ]] && return  # the build itself notices changed files

  rm -f "$lacking" "$stamp"
  [[ -f $build_dir/CMakeCache.txt ]] || ! have ninja || local -x CMAKE_GENERATOR=Ninja
  if ! cmake "${arguments[@]}" -DMERCER_FETCH=OFF >"$log" 2>&1; then
    [[ -s $lacking ]] || { cat "$log" >&2; die "CMake could not configure $build_dir."; }
    # shellcheck disable=SC2046  # a word a package
    install_packages $(sort -u "$lacking") || say "CMake will download what it can of: $(sort -u "$lacking" | xargs)"
    cmake "${arguments[@]}" -DMERCER_FETCH=ON >&2
  fi
  echo "${arguments[*]}" >"$stamp"
}

# build TARGET...: in the folder last configured.
build() {
  cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}" --target "$@" </dev/null >&2
}
