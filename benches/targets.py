"""The rows of the comparison: which times each sets side by side, and the ratios that molkern aims for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

# Microseconds by contestant, and then by the names of jobs.Measurement.
Times = Mapping[str, Mapping[str, float]]

# Each peer meets molkern at its own PME order.
OPPONENTS = {"openmm": "molkern", "gromacs": "molkern_order4"}
PAIR_KERNEL = ("pairs", "prune")
# GROMACS's pair kernel holds the exclusion correction, so all sides count theirs.
PAIR_FORCES = (*PAIR_KERNEL, "listed")
# Required and goal.
Target = tuple[float, float]


@dataclass(frozen=True)
class Row:
    """Sums `parts` on both sides. Of several peers, the one with the lowest ratio counts."""

    title: str
    peers: tuple[str, ...]
    parts: tuple[str, ...]
    target: Target | None = None
    by_system: Mapping[str, Target | None] = field(default_factory=dict)
    peer_parts: tuple[str, ...] | None = None
    opponent: str | None = None


OPENMM, GROMACS, BOTH = ("openmm",), ("gromacs",), ("openmm", "gromacs")
ROWS = {
    "CUDA": [
        Row("Pair forces", BOTH, PAIR_FORCES, (1.5, 2.2), {"dhfr": (1.2, 2.2)}),
        Row("Pair kernel alone", BOTH, PAIR_KERNEL),
        Row("Sort and list build", OPENMM, ("list",), (1.2, 2.5)),
        Row("PME, order 4", GROMACS, ("pme",), (1.2, 2.5), {"water1m": (1.5, 2.5)}),
        Row("PME, order 5", OPENMM, ("pme",), (1.7, 2.5)),
        Row("Whole, list reused", OPENMM, ("whole",), (1.7, 2.5), {"water1m": None}),
        Row("Whole, against kernels", GROMACS, ("whole",), None, {"water1m": (1.5, 2.5)}, (*PAIR_KERNEL, "pme")),
        Row("Whole, list rebuilt", OPENMM, ("whole_rebuilt",), (1.5, 2.5)),
        Row("Whole in exact", OPENMM, ("whole",), (1.2, 2.0), opponent="molkern_exact"),
    ],
    "CPU": [
        Row("Pair forces", GROMACS, (*PAIR_FORCES, "refresh", "reduce"), None, {"water96k": (0.9, 1.3)}),
        Row("Without buffer operations", GROMACS, PAIR_FORCES),
        Row("List build", GROMACS, ("list",), None, {"water96k": (1.0, 2.0)}),
        Row("With its partitioning", GROMACS, ("list", "partition")),
        Row("PME, order 4", GROMACS, ("pme",), None, {"water96k": (1.0, 1.5)}),
        Row("Whole, list reused", OPENMM, ("whole",)),
        Row("Whole, list rebuilt", OPENMM, ("whole_rebuilt",)),
        Row("Whole in exact", OPENMM, ("whole",), opponent="molkern_exact"),
    ],
}
HEADER = f"  {'µs':26}{'peer':>18}{'molkern':>10}{'ratio':>7}{'required':>10}{'goal':>6}"


@dataclass(frozen=True)
class Ratio:
    row: str
    peer: str
    peer_micros: float
    molkern_micros: float
    ratio: float
    required: float | None
    goal: float | None

    @property
    def missed(self) -> bool:
        return self.required is not None and self.ratio < self.required

    def __str__(self) -> str:
        line = f"  {self.row:26}{self.peer:8}{self.peer_micros:10.1f}{self.molkern_micros:10.1f}{self.ratio:7.2f}"
        if self.required is None or self.goal is None:
            return line
        verdict = "  MISSED" if self.missed else "  goal met" if self.ratio >= self.goal else ""
        return f"{line}{self.required:10.1f}{self.goal:6.1f}{verdict}"


def ratios(platform: str, system: str, times: Times) -> Iterator[Ratio]:
    """Those of the rows for which both sides were measured."""

    def total(contestant: str, parts: tuple[str, ...]) -> float:
        micros = times.get(contestant, {})
        return sum(micros.get(part, 0.0) for part in parts)

    for row in ROWS[platform]:
        required, goal = row.by_system.get(system, row.target) or (None, None)
        candidates = []
        for peer in row.peers:
            theirs, ours = total(peer, row.peer_parts or row.parts), total(row.opponent or OPPONENTS[peer], row.parts)
            if theirs and ours:
                candidates.append(Ratio(row.title, peer, theirs, ours, theirs / ours, required, goal))
        if candidates:
            yield min(candidates, key=lambda candidate: candidate.ratio)
