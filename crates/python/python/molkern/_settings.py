"""What to compute, and how accurately."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from ._native import COULOMB_CONSTANT
from ._values import count, three_counts

Precision: TypeAlias = Literal["fast", "exact"]


@dataclass(frozen=True)
class Settings:
    """The settings of a nonbonded calculation, which a plan checks. `dataclasses.replace` changes some.

    A periodic system gets Ewald electrostatics with smooth PME. An open one gets plain Coulomb, cut at the cutoff.
    """

    cutoff: float
    """In Å. An open system also takes `math.inf`, for all pairs."""
    _: KW_ONLY
    switch: Literal["charmm", "force", "quintic"] | None = None
    """How Lennard-Jones reaches the cutoff: by CHARMM's potential or force switch, or by OpenMM's. `None` cuts it."""
    switch_distance: float | None = None
    """Where the switch starts, in Å."""
    ewald_tolerance: float = 5e-4
    """The relative RMS force error to aim for, from which `alpha` and `grid` are derived unless given."""
    alpha: float | None = None
    """The Ewald splitting parameter, in 1/Å."""
    grid: tuple[int, int, int] | None = None
    """The PME grid along a, b and c. No size may have a prime factor above 7."""
    order: int = 5
    """The grid points per axis that a charge is spread over, from 4 to 8."""
    reaction_field: float | None = None
    """The relative permittivity past the cutoff. It replaces PME or plain Coulomb."""
    tail_correction: bool = False
    """Whether to add the Lennard-Jones that the cutoff and the switch leave out."""
    coulomb_constant: float = COULOMB_CONSTANT
    """In kcal·Å/(mol·e²)."""
    skin: float | None = None
    """How far past the cutoff the neighbour list reaches, in Å. The default is 8% of the cutoff."""
    inner_skin: float | None = None
    """Turns on pruning, to an inner list with this skin."""
    precision: Precision = "fast"
    """`exact` gives the same bits on every backend; `fast` gives them for the same calls on one device."""

    def __post_init__(self) -> None:
        count("PME order", self.order)
        if self.grid is not None:
            object.__setattr__(self, "grid", three_counts("PME grid", self.grid))
