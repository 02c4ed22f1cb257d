"""Draws one SVG from the JSON of compare.py and scaling.py: the ratios, and time and memory per atom."""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator

from systems import CATALOGUE
from targets import ROWS

Document = dict[str, Any]

# Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = ["#d55e00", "#e69f00", "#cc79a7", "#56b4e9", "#0072b2", "#009e73"]
SYSTEM_COLOURS = dict(zip(CATALOGUE, COLOURS, strict=True))
# Text stays text, and the same numbers give the same file.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "molkern",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def draw_ratios(axes: Axes, comparisons: list[Document]) -> None:
    """A band for each row that has a target, and in it a line of marks for each system."""
    bands: dict[str, list[tuple[Document, Document]]] = defaultdict(list)
    for comparison in comparisons:
        machine = "GPU" if comparison["platform"] == "CUDA" else f"CPU × {comparison['threads']}"
        ratios = [(case, ratio) for case in comparison["cases"] if not case["errors"] for ratio in case["ratios"]]
        for row in ROWS[comparison["platform"]]:
            marks = [(case, ratio) for case, ratio in ratios if ratio["row"] == row.title]
            if any(ratio["required"] for _, ratio in marks):
                peer = "the faster peer" if len(row.peers) > 1 else {"openmm": "OpenMM"}.get(row.peers[0], "GROMACS")
                bands[f"{row.title}\n{machine}, {peer}"] += marks
    if not bands:
        sys.exit("No case that has a target was measured without errors.")
    cases = [case for marks in bands.values() for case, _ in marks]
    shortest = min(case["cutoff"] for case in cases)
    for band, marks in enumerate(bands.values()):
        systems = list(dict.fromkeys(case["system"] for case, _ in marks))
        if band % 2 == 0:
            axes.axhspan(band - 0.5, band + 0.5, color="#f2f2f2", linewidth=0)
        for case, ratio in marks:
            height = band + 0.2 * (systems.index(case["system"]) - (len(systems) - 1) / 2)
            colour = SYSTEM_COLOURS[case["system"]]
            face = colour if case["cutoff"] == shortest else "none"
            axes.plot(ratio["ratio"], height, "o", color=colour, markerfacecolor=face, markersize=5)
            if ratio["required"] and case["cutoff"] == shortest:
                axes.plot(2 * [ratio["required"]], [height - 0.1, height + 0.1], color="black", linewidth=1)
    for system in dict.fromkeys(case["system"] for case in cases):
        axes.plot([], "s", color=SYSTEM_COLOURS[system], label=system)
    for cutoff in sorted({case["cutoff"] for case in cases}):
        face = "grey" if cutoff == shortest else "none"
        axes.plot([], "o", color="grey", markerfacecolor=face, markersize=5, label=f"{cutoff:g} Å")
    axes.plot([], "|", color="black", label="required")
    axes.axvline(1, color="grey", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(bands)), list(bands), fontsize=8)
    axes.tick_params(axis="y", length=0)
    axes.set(ylim=(len(bands) - 0.5, -0.5), xlim=(0, None), title="The peer's time over molkern's")


def draw_scaling(time: Axes, memory: Axes, scaling: Document) -> None:
    sizes = scaling["sizes"]
    atoms = [size["atoms"] for size in sizes]
    for stage, label, line in [("whole_rebuilt", "list rebuilt", "--"), ("whole", "list reused", "-")]:
        nanos = [1e3 * size["micros"][stage] / size["atoms"] for size in sizes]
        time.loglog(atoms, nanos, line, marker=".", color="#333333", label=label)
    memory.semilogx(atoms, [size["bytes_per_atom"] for size in sizes], marker=".", color="#333333")
    time.set_title(f"ns per atom, at {scaling['cutoff']:g} Å")
    time.legend()
    time.yaxis.set_major_locator(LogLocator(subs=[1, 2, 5]))
    time.yaxis.set_major_formatter("{x:g}")
    memory.set(title="Bytes per atom", xlabel="Atoms", ylim=(0, None))
    for axes in time, memory:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
        axes.grid(color="#e5e5e5")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", required=True, type=Path, nargs="+", help="compare.py's JSON, of each machine")
    parser.add_argument("--scaling", required=True, type=Path, help="scaling.py's JSON")
    parser.add_argument("-o", "--output", required=True, type=Path)
    options = parser.parse_args()
    try:
        scaling, *comparisons = (json.loads(path.read_text()) for path in [options.scaling, *options.compare])
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read the measurements: {error}")
    if "sizes" not in scaling or not all("cases" in comparison for comparison in comparisons):
        sys.exit("--compare takes the JSON of compare.py, and --scaling that of scaling.py")
    plt.rcParams.update(STYLE)
    figure = plt.figure(figsize=(8.5, 3.9 + 0.9 * len(comparisons)), layout="constrained")
    grid = figure.add_gridspec(2, 2, width_ratios=[3, 2])
    ratios = figure.add_subplot(grid[:, 0])
    draw_ratios(ratios, comparisons)
    draw_scaling(figure.add_subplot(grid[0, 1]), figure.add_subplot(grid[1, 1]), scaling)
    figure.legend(*ratios.get_legend_handles_labels(), loc="outside lower left", ncols=9, handletextpad=0.1)
    figure.savefig(
        options.output, metadata={"Date": None, "Creator": None} if options.output.suffix == ".svg" else None
    )


if __name__ == "__main__":
    main()
