"""Units, and the way to refuse a force."""

from typing import Any

import openmm

ANGSTROMS_PER_NM = 10.0
KJ_PER_KCAL = 4.184


def plain(value: Any) -> Any:
    """In OpenMM's own units: nm, kJ/mol and e."""
    return value.value_in_unit_system(openmm.unit.md_unit_system) if openmm.unit.is_quantity(value) else value


def label(force: openmm.Force) -> str:
    kind, name = type(force).__name__, force.getName()
    return kind if name == kind else f"{kind} {name!r}"


def refusal(force: openmm.Force, what: str) -> ValueError:
    return ValueError(f"{label(force)}: molkern does not support {what}")
