"""Regenerates the salt-water box of `molkern demo`. The counts and the edge must match crates/molkern/src/demo.rs."""

from pathlib import Path

import numpy as np

from water import equilibrate

TARGET = Path(__file__).parent.parent / "crates/molkern/src/salt_water.bin"

if __name__ == "__main__":
    _, positions = equilibrate(waters=502, ion_pairs=5, edge=24.85, picoseconds=20)
    TARGET.write_bytes(np.round(1000 * positions).astype("<i2").tobytes())
