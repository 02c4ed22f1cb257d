"""Free energy by FEP and TI."""

from dataclasses import dataclass

from . import _native
from ._device import DeviceLike
from ._forces import ForcePlan, Part, Totals
from ._libraries import lend
from ._settings import Settings
from ._topology import Topology
from ._values import Array, Floats, check_class, floats, indices, make_numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class Alchemy:
    """A transformation in NAMD's dual topology. Appearing atoms have the progress p = λ, and vanishing ones 1 − λ.

    A partition's electrostatics is weighted by max(0, (p − λₑ)/(1 − λₑ)). Its Lennard-Jones is v·U(r² + δ(1 − v)), with
    v = min(1, p/λᵥ). The two partitions never see each other.

    - `appearing`: the indices of the atoms that are absent at λ = 0 and present at λ = 1.
    - `vanishing`: those that are present at λ = 0 and absent at λ = 1.
    - `decouple`: leaves what a partition does to itself, and to its own periodic images, unscaled.
    - `electrostatic_start`: λₑ.
    - `lj_end`: λᵥ.
    - `soft_core`: δ, in Å².
    """

    appearing: Array = ()
    vanishing: Array = ()
    decouple: bool = False
    electrostatic_start: float = 0.5
    lj_end: float = 1.0
    soft_core: float = 5.0

    def __post_init__(self) -> None:
        make_numbers(self, "electrostatic_start lj_end soft_core")
        object.__setattr__(self, "decouple", bool(self.decouple))
        for name in ("appearing", "vanishing"):
            object.__setattr__(self, name, indices(f"{name} atoms", getattr(self, name)))


@dataclass(slots=True)
class DuDlambda:
    """The derivative of the energy by λ, in kcal/mol. At a kink of a schedule it is the mean of both sides.

    - `appearing_electrostatic`: through the electrostatics of the appearing atoms.
    - `appearing_lj`: through their Lennard-Jones, the soft core included.
    - `vanishing_electrostatic`: through the electrostatics of the vanishing atoms.
    - `vanishing_lj`: through their Lennard-Jones.
    """

    appearing_electrostatic: float
    appearing_lj: float
    vanishing_electrostatic: float
    vanishing_lj: float

    @property
    def total(self) -> float:
        """The whole derivative, which thermodynamic integration averages."""
        return (self.appearing_electrostatic + self.appearing_lj) + (self.vanishing_electrostatic + self.vanishing_lj)


@dataclass(eq=False, repr=False)
class AlchemicalTotals(Totals):
    """What an alchemical evaluation gives beside the forces. dU/dλ and the foreign energies come with the energy."""

    _du_dlambda: tuple[float, ...] | None
    _foreign: Floats | None

    @property
    def du_dlambda(self) -> DuDlambda:
        """dU/dλ, and its parts."""
        if self._du_dlambda is None:
            raise AttributeError("dU/dλ was not computed; pass energy=True")
        return DuDlambda(*self._du_dlambda)

    @property
    def foreign(self) -> Floats:
        """The whole energy at each foreign λ. Where absent atoms overlap others it is huge, or +∞."""
        if self._foreign is None:
            raise AttributeError("the foreign energies were not computed; pass energy=True")
        return self._foreign


@dataclass(eq=False, repr=False)
class AlchemicalEvaluation(AlchemicalTotals):
    """The result of one alchemical evaluation.

    - `forces`: in kcal/mol/Å. They have the library, the device and the type of the positions.
    """

    forces: Array


class AlchemicalEvaluator(ForcePlan):
    """An `Evaluator` along an alchemical path. One pass also gives dU/dλ, and the energy at each foreign λ."""

    _READS_CHARGES_ON_GPU = False

    def __init__(
        self,
        topology: Topology,
        cell: Array | None,
        settings: Settings,
        alchemy: Alchemy,
        *,
        foreign_lambdas: Array = (),
        device: DeviceLike = "auto",
    ) -> None:
        check_class("alchemy", alchemy, Alchemy)
        self._native = _native.Forces(*self._arguments(topology, cell, settings, device), "all", alchemy)
        self.set_foreign_lambdas(foreign_lambdas)

    def set_foreign_lambdas(self, lambdas: Array) -> None:
        """Replaces the λ at which later evaluations also give the energy: up to 4,096, each from 0 to 1."""
        self._native.set_foreign_lambdas(floats("foreign lambdas", lambdas, "count"))

    def compute(
        self,
        positions: Array,
        cell: Array | None,
        lambda_: float,
        *,
        energy: bool = True,
        virial: bool = False,
        part: Part = None,
        out: Array | None = None,
    ) -> AlchemicalEvaluation:
        """As `Evaluator.compute`, at a λ from 0 to 1."""
        forces, totals = self._step(positions, cell, lambda_, (energy, virial, part), out, True)
        return AlchemicalEvaluation(*totals, forces)

    def enqueue(
        self,
        positions: Array,
        cell: Array | None,
        lambda_: float,
        *,
        energy: bool = False,
        virial: bool = False,
        part: Part = None,
        out: Array | None = None,
    ) -> Array:
        """As `Evaluator.enqueue`. λ may change at every step without a wait."""
        return self._step(positions, cell, lambda_, (energy, virial, part), out, False)[0]

    def finish(self) -> AlchemicalTotals:
        """As `Evaluator.finish`."""
        return AlchemicalTotals(*self._native.finish())


def alchemy(
    topology: Topology,
    positions: Array,
    cell: Array | None,
    settings: Settings,
    alchemy: Alchemy,
    lambda_: float,
    *,
    foreign_lambdas: Array = (),
    device: DeviceLike | None = None,
) -> AlchemicalEvaluation:
    """Evaluates one set of positions at one λ. For many, keep an `AlchemicalEvaluator`."""
    device = lend("positions", positions).chosen(device)
    plan = AlchemicalEvaluator(topology, cell, settings, alchemy, foreign_lambdas=foreign_lambdas, device=device)
    return plan.compute(positions, cell, lambda_, virial=True)
