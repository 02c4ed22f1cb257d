"""Forces, energies and virials."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from . import _native
from ._device import DeviceLike
from ._libraries import lend
from ._plan import EnergyPlan
from ._settings import Settings
from ._topology import Topology
from ._values import Array, Floats, as_cell

if TYPE_CHECKING:
    from ._native import _Totals

Part: TypeAlias = Literal["fast", "slow"] | None


@dataclass(slots=True)
class Energy:
    """The terms of the energy, in kcal/mol.

    - `lj_pairs`: Lennard-Jones, or the tabulated potential, of the pairs within the cutoff that are not excluded.
    - `lj_one_four`: Lennard-Jones of the 1-4 pairs.
    - `lj_tail`: the tail correction, if it was set.
    - `direct`: Coulomb over the same pairs as `lj_pairs`: screened with PME, or else plain or with a reaction field.
    - `coulomb_one_four`: plain, scaled Coulomb of the 1-4 pairs.
    - `exclusion`: what takes the excluded pairs out of `reciprocal`.
    - `reciprocal`: the mesh sum.
    - `self_energy`: −kα/√π·Σq².
    - `background`: that of the uniform charge that neutralises the cell.
    """

    lj_pairs: float
    lj_one_four: float
    lj_tail: float
    direct: float
    coulomb_one_four: float
    exclusion: float
    reciprocal: float
    self_energy: float
    background: float

    @property
    def lj(self) -> float:
        """All Lennard-Jones terms."""
        return self.lj_pairs + self.lj_one_four + self.lj_tail

    @property
    def electrostatic(self) -> float:
        """All electrostatic terms."""
        pairs = self.direct + self.coulomb_one_four + self.exclusion
        return pairs + self.reciprocal + self.self_energy + self.background

    @property
    def total(self) -> float:
        """The whole nonbonded energy."""
        return self.lj + self.electrostatic


@dataclass(eq=False)
class Totals:
    """What an evaluation gives beside the forces. Reading what was not asked for raises `AttributeError`.

    - `numerics_version`: `NUMERICS_VERSION` if the precision is exact, and otherwise `None`.
    """

    _energy: tuple[float, ...] | None
    _virial: Floats | None
    numerics_version: int | None

    @property
    def energy(self) -> Energy:
        """The terms of the energy, and their sums."""
        if self._energy is None:
            raise AttributeError("the energy was not computed; pass energy=True")
        return Energy(*self._energy)

    @property
    def virial(self) -> Floats:
        """Σ r⊗F in kcal/mol, with no factor ½: minus the energy's derivative by strain."""
        if self._virial is None:
            raise AttributeError("the virial was not computed; pass virial=True")
        return self._virial

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{'' if self._energy is None else f' of {self.energy.total} kcal/mol'}>"


@dataclass(eq=False, repr=False)
class Evaluation(Totals):
    """The result of one evaluation.

    - `forces`: in kcal/mol/Å. They have the library, the device and the type of the positions.
    """

    forces: Array


class ForcePlan(EnergyPlan[_native.Forces]):
    def _step(
        self,
        positions: Array,
        cell: Array | None,
        lambda_: float,
        want: tuple[bool, bool, Part],
        out: Array | None,
        waits: bool,
    ) -> tuple[Array, "_Totals"]:
        """The totals come only if it `waits`."""
        lent = lend("positions", positions)
        forces, handle = lent.empty(lent.array.shape, lent.real) if out is None else (out, lent.writable(out))
        totals = self._native.step(lent.handle, lent.stream, as_cell(cell), lambda_, want, handle, waits)
        return lent.filled(forces), totals


class TopologyPlan(ForcePlan):
    _TERMS: str

    def __init__(
        self, topology: Topology, cell: Array | None, settings: Settings, *, device: DeviceLike = "auto"
    ) -> None:
        self._native = _native.Forces(*self._arguments(topology, cell, settings, device), self._TERMS, None)

    def compute(
        self,
        positions: Array,
        cell: Array | None,
        *,
        energy: bool = True,
        virial: bool = False,
        part: Part = None,
        out: Array | None = None,
    ) -> Evaluation:
        """Evaluates positions of shape (atoms, 3). The cell may change between calls, but not come or go.

        `part` keeps every result to the `fast` or the `slow` forces, for multiple time steps. The forces overwrite
        `out` if it is given.
        """
        forces, totals = self._step(positions, cell, 0.0, (energy, virial, part), out, True)
        return Evaluation(totals[0], totals[1], totals[2], forces)

    def enqueue(
        self,
        positions: Array,
        cell: Array | None,
        *,
        energy: bool = False,
        virial: bool = False,
        part: Part = None,
        out: Array | None = None,
    ) -> Array:
        """The same, but it returns the forces alone, and does not wait for GPU arrays of PyTorch or CuPy.

        If such a step fails, its forces and those of the steps behind it are NaN, and a later call raises the error.
        """
        return self._step(positions, cell, 0.0, (energy, virial, part), out, False)[0]

    def finish(self) -> Totals:
        """Waits for all steps, and returns the totals of the last or raises the first error of any."""
        return Totals(*self._native.finish()[:3])


class Evaluator(TopologyPlan):
    """Computes all nonbonded forces of one system: pair forces and, with a cell and no reaction field, PME.

    Planning checks the settings, compiles kernels and allocates, so keep the evaluator for every step or frame. A cell
    is three vectors as rows, three lengths, or three lengths and three angles in degrees; `None` is an open system.
    """

    _TERMS = "all"


class Nonbonded(TopologyPlan):
    """As an `Evaluator`, but of the pair forces alone. With a cell they are the direct part of an Ewald sum."""

    _TERMS = "pairs"


class Pme(ForcePlan):
    """The reciprocal part of an Ewald sum, with the self energy and the background. It completes a `Nonbonded`."""

    def __init__(self, charges: Array, cell: Array, settings: Settings, *, device: DeviceLike = "auto") -> None:
        self._native = _native.Forces(*self._arguments(Topology(charges), cell, settings, device), "mesh", None)

    def compute(self, positions: Array, cell: Array, *, energy: bool = True, virial: bool = False) -> Evaluation:
        """Evaluates positions of shape (atoms, 3)."""
        forces, totals = self._step(positions, cell, 0.0, (energy, virial, None), None, True)
        return Evaluation(*totals[:3], forces)


def energy(
    topology: Topology, positions: Array, cell: Array | None, settings: Settings, *, device: DeviceLike | None = None
) -> Evaluation:
    """The nonbonded energy, the forces and the virial of one set of positions. For many, keep an `Evaluator`."""
    plan = Evaluator(topology, cell, settings, device=lend("positions", positions).chosen(device))
    return plan.compute(positions, cell, virial=True)
