"""Passes the tables of `molkern alchemy` through alchemlyb and pymbar, for a system whose free energy is known.

An anion appears on a line from a cation. Each window's frames are the quantiles of its Boltzmann distribution.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# On import, pymbar warns that it has no JAX.
logging.getLogger("pymbar").setLevel(logging.ERROR)

import alchemlyb  # noqa: E402
import pandas as pd  # noqa: E402
import pymbar  # noqa: E402
from alchemlyb.estimators import BAR, MBAR, TI  # noqa: E402
from alchemlyb.parsing import gmx  # noqa: E402

Array = NDArray[np.float64]

TOPOLOGY = Path(__file__).parents[1] / "crates/cli/tests/program/fixtures/ions.prmtop"
KELVIN = 310.0
KT = 1.380649e-23 * 6.02214076e23 / 4184 * KELVIN
# As if in a solvent, so that few windows overlap well.
COULOMB = 8.0
# Out of order, with thirds, and with two that agree to four decimals. dU/dλ falls steeply near zero.
FOREIGN = "1:0:13,0.00003,0.00004,0.0003,0.001,0.002,0.004,0.008,0.015,0.025,0.045"
FRAMES = 400
DISTANCES = np.linspace(0.01, 8, 20_000)
# In kT. The quantiles err by about 1/FRAMES in each window.
SAMPLING_ERROR = 0.01


def require_close(found: ArrayLike, expected: ArrayLike, what: str, tolerance: float = 1e-10) -> None:
    if np.shape(found) != np.shape(expected) or not np.allclose(found, expected, rtol=1e-12, atol=tolerance):
        sys.exit(f"{what}: {found!r}, not {expected!r}")


def reduced_potential(state: float) -> Array:
    """With the default schedules and soft core."""
    sixth = (16 / (DISTANCES**2 + 5 * (1 - state))) ** 3
    energy: Array = state * 0.25 * (sixth**2 - 2 * sixth) - max(0, 2 * state - 1) * COULOMB / DISTANCES
    return energy / KT


def free_energy(state: float) -> float:
    return float(-np.log(np.exp(-reduced_potential(state)).mean()))


def quantiles(state: float) -> Array:
    cumulative = np.exp(-reduced_potential(state)).cumsum()
    distances: Array = DISTANCES[np.searchsorted(cumulative, cumulative[-1] * (np.arange(FRAMES) + 0.5) / FRAMES)]
    return distances


def run(program: Path, stem: Path, state: float, distances: Array, foreign: str, formats: str) -> dict[str, Any]:
    """Writes a window's tables, and gives its JSON."""
    frames = stem.with_suffix(".xyz")
    frames.write_text("".join(f"2\n\nNa 0 0 0\nCl {distance} 0 0\n" for distance in distances))
    line = f"--backend cpu --threads 1 --json --coulomb-constant {COULOMB} --temperature {KELVIN} --lambda {state}"
    options = [*line.split(), "--appear", "index 1", "--foreign-lambdas", foreign]
    options += [f"--output={stem}.{extension}" for extension in formats.split()]
    result = subprocess.run([program, "alchemy", TOPOLOGY, frames, *options], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def column(report: dict[str, Any], key: str) -> Array:
    return np.array([frame[key] for frame in report["frames"]], dtype=float)


def check_tables(stem: Path, report: dict[str, Any]) -> None:
    """Each reader must give back the JSON's values."""
    states, foreign = report["settings"]["foreign_lambdas"], column(report, "foreign")
    u_nk, dhdl = gmx.extract_u_nk(f"{stem}.xvg", T=KELVIN), gmx.extract_dHdl(f"{stem}.xvg", T=KELVIN)
    index = [(time, report["settings"]["lambda"]) for time in range(FRAMES)]
    require_close([list(u_nk.index), list(dhdl.index)], [index, index], "times and λ", 0)
    require_close(u_nk[states], foreign / KT, "u_nk")
    require_close(dhdl["fep"], column(report, "du_dlambda") / KT, "dH/dλ")
    require_close(np.load(f"{stem}.npy"), foreign.T / KT, "u_kn")
    table = pd.read_csv(f"{stem}.csv")
    require_close(table.filter(like="foreign_"), foreign, "the CSV's foreign energies")
    require_close(table["du_dlambda"], column(report, "du_dlambda"), "the CSV's dU/dλ")


def check_all_windows(program: Path, folder: Path) -> None:
    states = run(program, folder / "list", 0, np.ones(1), FOREIGN, "")["settings"]["foreign_lambdas"]
    stems, reports = [folder / f"window{place}" for place in range(len(states))], []
    for stem, state in zip(stems, states, strict=True):
        distances = quantiles(state)
        if state == 0:
            distances[0] = 0
        # A script's own λ differs from the list's in the last digits.
        reports.append(run(program, stem, round(state, 11), distances, FOREIGN, "xvg npy csv"))
        check_tables(stem, reports[-1])
    overlapping = column(reports[states.index(0)], "foreign")
    if not np.isinf(overlapping).any() or overlapping[np.isfinite(overlapping)].max() < 1e12:
        sys.exit("no foreign energy is infinite, or none is huge")

    exact, rising = np.array([free_energy(state) for state in states]), np.argsort(states)
    u_nk = alchemlyb.concat([gmx.extract_u_nk(f"{stem}.xvg", T=KELVIN) for stem in stems])
    through_alchemlyb = MBAR().fit(u_nk).delta_f_.loc[0.0, states]
    require_close(through_alchemlyb, exact, "alchemlyb's MBAR", SAMPLING_ERROR)
    u_kn = np.hstack([np.load(f"{stem}.npy") for stem in stems])
    direct = pymbar.MBAR(u_kn, [FRAMES] * len(states)).compute_free_energy_differences()["Delta_f"][states.index(0)]
    require_close(direct, through_alchemlyb, "pymbar", 1e-6)

    dhdl = alchemlyb.concat([gmx.extract_dHdl(f"{stem}.xvg", T=KELVIN) for stem in stems])
    integral = TI().fit(dhdl).delta_f_.loc[0.0, 1.0]
    means = np.array([column(report, "du_dlambda").mean() / KT for report in reports])
    require_close(integral, np.trapezoid(means[rising], np.sort(states)), "alchemlyb's TI")
    # The trapezoid rule adds an error of its own.
    require_close(integral, exact[0], "TI against the exact value", 5 * SAMPLING_ERROR)
    print(f"ΔF/kT is {exact[0]:.4f}: MBAR {through_alchemlyb[1.0]:.4f}, pymbar {direct[0]:.4f}, TI {integral:.4f}")


def check_neighbours_only(program: Path, folder: Path) -> None:
    """No window has its own λ among the foreign ones."""
    windows = {0.5: "0.75", 0.75: "1,0.5", 1.0: "0.75"}
    stems = [folder / f"neighbours{place}" for place in range(len(windows))]
    for stem, (state, foreign) in zip(stems, windows.items(), strict=True):
        run(program, stem, state, quantiles(state), foreign, "xvg")
    u_nk = alchemlyb.concat([gmx.extract_u_nk(f"{stem}.xvg", T=KELVIN) for stem in stems])
    found = BAR().fit(u_nk).delta_f_.loc[0.5, 1.0]
    require_close(found, free_energy(1) - free_energy(0.5), "alchemlyb's BAR", SAMPLING_ERROR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the molkern program")
    program = parser.parse_args().program
    # The estimators subtract infinite energies from each other while they look for equal states.
    with tempfile.TemporaryDirectory() as scratch, np.errstate(invalid="ignore"):
        check_all_windows(program, Path(scratch))
        check_neighbours_only(program, Path(scratch))


if __name__ == "__main__":
    main()
