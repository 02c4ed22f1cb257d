"""An analysis class for MDAnalysis."""

from functools import partial
from typing import Any, Literal

import numpy as np
from MDAnalysis.analysis.base import AnalysisBase
from MDAnalysis.core.groups import AtomGroup

from ._device import DeviceLike
from ._rdf import Rdf

__all__ = ["InterRDF"]

_GROUPS = {"residue": "resindices", "segment": "segindices", "chain": "chainIDs", "molecule": "fragindices"}


class InterRDF(AnalysisBase):
    """The radial distribution function of two atom groups, which may be updating ones.

    `run` leaves `bins`, `edges`, `count`, `rdf` and `coordination` in `results`. Unlike MDAnalysis's class of this
    name, it never pairs an atom with itself, takes each frame's own volume, and corrects the shells past half the cell.
    `exclude_same` leaves out the pairs within a residue, segment, chain or molecule, and counts only the others as
    possible.
    """

    def __init__(
        self,
        g1: AtomGroup,
        g2: AtomGroup,
        nbins: int = 75,
        range: tuple[float, float] = (0.0, 15.0),
        norm: Literal["rdf", "none"] = "rdf",
        exclusion_block: tuple[int, int] | None = None,
        exclude_same: Literal["residue", "segment", "chain", "molecule"] | None = None,
        *,
        device: DeviceLike = "auto",
        **options: Any,
    ) -> None:
        if g1.universe is not g2.universe:
            raise ValueError("invalid atom groups: they must belong to one universe")
        if norm not in ("rdf", "none"):
            raise ValueError(f"invalid norm: {norm!r} is not offered; it must be rdf or none")
        if exclusion_block is not None and (tuple(exclusion_block) != (1, 1) or g1 != g2):
            raise ValueError("invalid exclusion_block: only (1, 1) within one group is offered; use exclude_same")
        if exclude_same is not None and exclude_same not in _GROUPS:
            raise ValueError(f"invalid exclude_same: {exclude_same!r} is not one of {', '.join(_GROUPS)}")
        if unknown := options.keys() - {"verbose"}:
            raise TypeError(f"unexpected option {min(unknown)!r}")
        super().__init__(g1.universe.trajectory, **options)
        self.g1, self.g2, self.norm = g1, g2, norm
        self._groups = None if exclude_same is None else getattr(g1.universe.atoms, _GROUPS[exclude_same])
        self._make_plan = partial(Rdf, range[1], nbins, r_min=range[0], device=device)

    def _prepare(self) -> None:
        self._plan = self._make_plan()
        self._selected: list[Any] | None = None

    def _single_frame(self) -> None:
        selected = [self.g1.ix, self.g2.ix]
        if self._selected is None or not all(map(np.array_equal, selected, self._selected)):
            self._plan.select(*selected, exclude=self._groups)
            self._selected = [atoms.copy() for atoms in selected]
        self._plan.add(self._ts.positions, self._ts.dimensions)

    def _conclude(self) -> None:
        found = self._plan.result()
        # Without it, the analysis can be pickled.
        del self._plan
        self.results.update(bins=found.r, edges=found.edges, count=found.counts, coordination=found.coordination)
        self.results["rdf"] = found.g if self.norm == "rdf" else found.counts / found.frames
