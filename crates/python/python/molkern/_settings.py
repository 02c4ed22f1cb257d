"""What to compute, and how accurately."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from ._native import COULOMB_CONSTANT
from ._values import check_choice, count, make_numbers, three_counts

Precision: TypeAlias = Literal["fast", "exact"]


@dataclass(frozen=True)
class Settings:
    """The settings of a nonbonded calculation, which a plan checks. `dataclasses.replace` changes some.

    A periodic system gets Ewald electrostatics with smooth PME. An open one gets plain Coulomb, cut at the cutoff.

    - `cutoff`: in Å, and at most half the cell's least width. An open system also takes `math.inf`, for all pairs.
    - `switch`: how Lennard-Jones reaches the cutoff: by CHARMM's potential or force switch, or by OpenMM's. `None` cuts
      it.
    - `switch_distance`: where the switch starts, in Å.
    - `ewald_tolerance`: the relative RMS force error to aim for, from which `alpha` and `grid` are derived unless
      given.
    - `alpha`: the Ewald splitting parameter, in 1/Å.
    - `grid`: the PME grid along a, b and c. No size may have a prime factor above 7.
    - `order`: the grid points per axis that a charge is spread over, from 4 to 8.
    - `reaction_field`: the relative permittivity past the cutoff. It replaces PME or plain Coulomb.
    - `tail_correction`: whether to add the Lennard-Jones that the cutoff and the switch leave out.
    - `coulomb_constant`: in kcal·Å/(mol·e²).
    - `skin`: how far past the cutoff the neighbour list reaches, in Å. The default is 8% of the cutoff.
    - `inner_skin`: turns on pruning, to an inner list with this skin.
    - `precision`: `exact` gives the same bits on every backend; `fast` gives them for the same calls on one device.
    """

    cutoff: float
    _: KW_ONLY
    switch: Literal["charmm", "force", "quintic"] | None = None
    switch_distance: float | None = None
    ewald_tolerance: float = 5e-4
    alpha: float | None = None
    grid: tuple[int, int, int] | None = None
    order: int = 5
    reaction_field: float | None = None
    tail_correction: bool = False
    coulomb_constant: float = COULOMB_CONSTANT
    skin: float | None = None
    inner_skin: float | None = None
    precision: Precision = "fast"

    def __post_init__(self) -> None:
        optional = "switch_distance alpha reaction_field skin inner_skin"
        make_numbers(self, "cutoff ewald_tolerance coulomb_constant", optional)
        check_choice("switch", self.switch, "charmm", "force", "quintic", None)
        check_choice("precision", self.precision, "fast", "exact")
        object.__setattr__(self, "order", count("PME order", self.order))
        object.__setattr__(self, "tail_correction", bool(self.tail_correction))
        if self.grid is not None:
            object.__setattr__(self, "grid", three_counts("PME grid", self.grid))
