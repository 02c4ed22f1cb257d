"""Neighbour lists, nonbonded forces, PME, radial distribution functions and molecular surfaces, on the CPU and on GPUs.

Units are Å, kcal/mol and e. A function in lower case does a job once; the class of the same job plans it, for loops.
Positions may be arrays of NumPy, PyTorch, CuPy or JAX. `molkern.torch`, `molkern.ase`, `molkern.mdanalysis` and
`molkern.openmm` need those packages, and are imported apart.
"""

from ._alchemy import AlchemicalEvaluation, AlchemicalEvaluator, AlchemicalTotals, Alchemy, DuDlambda, alchemy
from ._breakdown import AtomEnergies, EnergyMatrix, GroupEnergies, PerAtom, atom_energies, group_energies
from ._demo import SaltWater, salt_water
from ._device import Device, Probe, devices
from ._files import Frame, Notice, System, load
from ._forces import Energy, Evaluation, Evaluator, Nonbonded, Pme, Totals, energy
from ._native import COULOMB_CONSTANT, NUMERICS_VERSION, VERSION, ClashError
from ._neighbors import NeighborList, ase_neighbor_list, neighbors
from ._rdf import Distribution, Rdf, rdf
from ._settings import Settings
from ._surface import Density, Grid, Measures, Surface, SurfaceSettings, TriangleMesh, surface
from ._topology import LennardJones, OneFour, TabulatedPotential, Topology

__version__ = VERSION

__all__ = [
    "COULOMB_CONSTANT",
    "NUMERICS_VERSION",
    "AlchemicalEvaluation",
    "AlchemicalEvaluator",
    "AlchemicalTotals",
    "Alchemy",
    "AtomEnergies",
    "ClashError",
    "Density",
    "Device",
    "Distribution",
    "DuDlambda",
    "Energy",
    "EnergyMatrix",
    "Evaluation",
    "Evaluator",
    "Frame",
    "Grid",
    "GroupEnergies",
    "LennardJones",
    "Measures",
    "NeighborList",
    "Nonbonded",
    "Notice",
    "OneFour",
    "PerAtom",
    "Pme",
    "Probe",
    "Rdf",
    "SaltWater",
    "Settings",
    "Surface",
    "SurfaceSettings",
    "System",
    "TabulatedPotential",
    "Topology",
    "Totals",
    "TriangleMesh",
    "alchemy",
    "ase_neighbor_list",
    "atom_energies",
    "devices",
    "energy",
    "group_energies",
    "load",
    "neighbors",
    "rdf",
    "salt_water",
    "surface",
]

del VERSION
# Pickles and reprs then name what is promised, and not the private modules.
for _name in __all__:
    if callable(globals()[_name]) and _name != "ClashError":
        globals()[_name].__module__ = __name__
