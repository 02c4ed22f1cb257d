"""What the comparisons share: their arguments, the finding of differences, and the verdict."""

import argparse
import bz2
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

# What differs, such as "positions" or "refused", and how.
Difference = tuple[str, str]


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("program", type=Path, help="the `dump` example of molkern-io")
    parser.add_argument("corpus", type=Path, help="the folder into which MDAnalysisTests was installed")
    parser.add_argument("--only", default="*", help="a pattern for the names of the cases to run")
    options = parser.parse_args()
    options.data = options.corpus / "MDAnalysisTests" / "data"
    if not options.data.is_dir():
        parser.error(f"{options.data} is missing: pip install --no-deps --target {options.corpus} MDAnalysisTests")
    return options


def unpacked(file: Path, scratch: Path) -> Path:
    """The file itself, or a plain copy of one that is packed by bzip2."""
    if file.suffix != ".bz2" or not file.read_bytes().startswith(b"BZh"):
        return file
    copy = scratch / file.stem
    copy.write_bytes(bz2.decompress(file.read_bytes()))
    return copy


def differences(
    what: str, ours: ArrayLike, theirs: ArrayLike, *, atol: float = 0, rtol: float = 0
) -> Iterator[Difference]:
    """Yields one difference, or none. Without a tolerance the entries must be equal, and may be of any type."""
    one, other = np.asarray(ours), np.asarray(theirs)
    if one.shape != other.shape:
        yield what, f"the shape is {one.shape}, not {other.shape}"
        return
    same = np.isclose(one, other, atol=atol, rtol=rtol, equal_nan=True) if atol or rtol else np.asarray(one == other)
    if not same.all():
        at = tuple(np.argwhere(~same)[0].tolist())
        yield what, f"{np.count_nonzero(~same)} of {same.size} differ; at {at} it is '{one[at]}', not '{other[at]}'"


@dataclass
class Report:
    """`expected` gives the reason for each difference that is meant, by patterns for its case and its "what: how"."""

    expected: dict[tuple[str, str], str]
    only: str = "*"
    cases: int = 0
    agreeing: int = 0
    faults: int = 0
    met: set[tuple[str, str]] = field(default_factory=set)

    def check(self, case: str, found: Iterator[Difference]) -> None:
        """Runs a generator of differences, unless the case is left out."""
        if not fnmatchcase(case, self.only):
            return
        texts = [f"{what}: {how}" for what, how in found]
        self.cases += 1
        self.agreeing += not texts
        for text in texts:
            key = next((key for key in self.expected if fnmatchcase(case, key[0]) and fnmatchcase(text, key[1])), None)
            if key:
                self.met.add(key)
                print(f"expected  {case}: {text} ({self.expected[key]})", flush=True)
            else:
                self.faults += 1
                print(f"DIFFERENT {case}: {text}", flush=True)

    def finish(self) -> None:
        """Exits with a failure on any other difference, on an expected one that did not occur, or if nothing ran."""
        absent = [key for key in self.expected if key not in self.met and self.only == "*"]
        for case, text in absent:
            print(f"ABSENT    {case}: {text}")
        print(f"{self.cases} cases, of which {self.agreeing} agree in full; {self.faults} unexpected differences")
        sys.exit(bool(self.faults or absent or not self.cases))
