"""What compare.py asks of each program's module."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from systems import Floats


@dataclass(frozen=True)
class Measurement:
    """Microseconds by the names that targets.py compares, and what else is worth keeping.

    `whole` and `whole_rebuilt` are wall times. The stages are `pairs`, `prune`, `listed` (1-4 pairs and the exclusion
    correction), `pme`, `refresh` and `reduce` for each evaluation, and `list` for each sort and build. A program leaves
    out a stage that it folds into another.
    """

    micros: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)
    forces: Floats | None = None


class Job(ABC):
    """One way to measure one program on one system."""

    def prepare(self) -> None:  # noqa: B027
        """Does the slow set-up, while other jobs do theirs."""

    @abstractmethod
    def measure(self) -> Measurement:
        """Runs with the machine to itself, once in each round."""

    def close(self) -> None:  # noqa: B027
        """Ends what `prepare` left running."""
