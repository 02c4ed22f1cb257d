#!/bin/bash
# Runs a script of a folder that pack.sh made, with the peers at hand. Usage: run.sh SCRIPT [ARGUMENT...]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
script=$here/${1:?usage: run.sh SCRIPT [ARGUMENT...]}
[ -f "$script" ] || { echo "run.sh: there is no script $script" >&2; exit 2; }

# Unpacked once for each set of bundles.
peers=${XDG_CACHE_HOME:-$HOME/.cache}/molkern-peers/unpacked-$(cat "$here"/*.tar.xz | cksum | cut -d' ' -f1)
if [ ! -d "$peers" ]; then
  mkdir -p "$peers.part"
  for bundle in "$here"/*.tar.xz; do
    tar -C "$peers.part" -xJf "$bundle"
  done
  mv "$peers.part" "$peers"
fi

# The peers need NVRTC and cuFFT, which may have come from NVIDIA's wheels.
wheel_libraries=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13/lib
export LD_LIBRARY_PATH=$wheel_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONPATH=$peers/site PATH=$peers/gromacs/bin.AVX2_256:$PATH
exec python3 -B "$script" "${@:2}"
