#!/bin/bash
# Packs the peers, the systems and these scripts for a host with no network, but with Python 3.12, NumPy and CUDA 13.
# Usage: pack.sh DEST [DATA], where DATA is the folder that prepare.py wrote. Needs pip, micromamba and gcc.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dest=${1:?usage: pack.sh DEST [DATA]}
data=${2:-$here/data}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/molkern-peers
openmm=8.6.1 gromacs=2026.3 vesin=0.7.0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Usage: unpack_wheel NAME VERSION FOLDER
unpack_wheel() {
  python3 -m pip download -q --no-deps --only-binary=:all: --python-version 3.12 -d "$cache/wheels" \
    --platform manylinux_2_34_x86_64 --platform manylinux_2_17_x86_64 "$1==$2"
  mkdir -p "$3"
  unzip -qo "$cache/wheels/${1//-/_}-$2"-*.whl -d "$3"
}

# Usage: install_conda PREFIX PACKAGE...
install_conda() {
  [ -d "$1" ] || CONDA_OVERRIDE_CUDA=13.0 micromamba create -qy -p "$1" -c conda-forge --no-deps "${@:2}"
}

gather_openmm() {
  unpack_wheel openmm $openmm "$1/site"
  unpack_wheel openmm-cuda-13 $openmm "$1/site"
  rm -rf "$1"/site/{openmm/app,OpenMM.libs/include} "$1"/site/OpenMM.libs/lib/plugins/*{OpenCL,Amoeba,Drude,RPMD}*
}

gather_vesin() {
  unpack_wheel vesin $vesin "$1/site"
}

# The CUDA build also runs on the CPU alone. AVX2 is the widest that conda-forge builds for.
gather_gromacs() {
  local prefix=$cache/gromacs-$gromacs-cuda libraries=$1/gromacs/lib.AVX2_256
  install_conda "$prefix" "gromacs=$gromacs=nompi_cuda*" fftw libstdcxx
  mkdir -p "$libraries" "$1"/gromacs/{bin.AVX2_256,share/gromacs/top}
  cp "$prefix/bin.AVX2_256/gmx" "$1/gromacs/bin.AVX2_256"
  cp "$prefix"/share/gromacs/top/*.{dat,itp} "$1/gromacs/share/gromacs/top"
  cp -L "$prefix"/lib.AVX2_256/lib{gromacs.so.11,muparser.so.2} "$prefix"/lib/lib{fftw3f.so.3,stdc++.so.6} "$libraries"
  strip "$libraries/libstdc++.so.6"
  echo 'libcufft.so.11 { global: cufft*; local: *; };' >"$scratch/versions.map"
  gcc -O2 -shared -fPIC "$here/cufft11_shim.c" -Wl,-soname,libcufft.so.11,--version-script="$scratch/versions.map" \
    -o "$libraries/libcufft.so.11"
}

mkdir -p "$cache/bundles" "$dest/data"
cp "$data"/{dhfr,apoa1,water}.npz "$dest/data"
cp "$here"/*.{py,c,cpp,cu} "$here/run.sh" "$dest"
for peer in openmm gromacs vesin; do
  bundle=$cache/bundles/$peer-${!peer}.tar.xz
  if [ ! -f "$bundle" ]; then
    "gather_$peer" "$scratch/$peer"
    tar -C "$scratch/$peer" -c . | xz -3 -T0 >"$bundle.part"
    mv "$bundle.part" "$bundle"
  fi
  cp "$bundle" "$dest/$peer.tar.xz"
done
du -sh "$dest"
