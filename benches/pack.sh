#!/bin/bash
# Packs the peers, the systems and these scripts for a host with no network, but with Python 3.12, NumPy and CUDA 13.
# Usage: pack.sh DEST [DATA], where DATA is the folder that prepare.py wrote.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dest=${1:?usage: pack.sh DEST [DATA]}
data=${2:-$here/data}
wheels=${XDG_CACHE_HOME:-$HOME/.cache}/molkern-peers/wheels
version=8.6.1
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT

mkdir -p "$dest/data"
cp "$data"/*.npz "$dest/data"
cp "$here"/{compare.py,pairs.py,peer_openmm.py,precisions.py,systems.py,run.sh} "$dest"

python3 -m pip download -q --no-deps --only-binary=:all: --python-version 3.12 --platform manylinux_2_34_x86_64 \
  -d "$wheels" openmm==$version openmm-cuda-13==$version
for wheel in "$wheels"/openmm*-$version-*.whl; do
  unzip -qo "$wheel" -d "$site"
done
rm -r "$site"/{openmm/app,OpenMM.libs/include} "$site"/OpenMM.libs/lib/plugins/*{OpenCL,Amoeba,Drude,RPMD}* -f
tar -C "$site" -czf "$dest/openmm.tar.gz" .

# Beside pairs.py, where Python finds it.
python3 -m pip download -q --no-deps --only-binary=:all: --python-version 3.12 --platform manylinux_2_17_x86_64 \
  -d "$wheels" vesin==0.7.0
unzip -qo "$wheels"/vesin-0.7.0-*.whl -d "$dest"
du -sh "$dest"
