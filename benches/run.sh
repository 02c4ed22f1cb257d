#!/bin/bash
# Runs compare.py, with these arguments, from a folder that pack.sh made.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
tar -C "$site" -xzf "$here/openmm.tar.gz"

# OpenMM needs NVRTC and cuFFT, which may have come from NVIDIA's wheels.
wheel_libraries=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13/lib
export PYTHONPATH=$site LD_LIBRARY_PATH=$wheel_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
python3 -B "$here/compare.py" "$@"
