"""Systems from OpenMM, and with them the force fields that OpenMM reads."""

from ._system import NonbondedSystem, from_system

__all__ = ["NonbondedSystem", "from_system"]

NonbondedSystem.__module__ = from_system.__module__ = __name__
