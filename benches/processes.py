"""Finds, compiles and runs other programs, and explains their failures."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

Environment = Mapping[str, str]
Command = Sequence[object]


class BenchmarkError(Exception):
    """A measurement could not be made, or would not be comparable."""


@contextmanager
def working_folder(keep: Path | None) -> Iterator[Path]:
    """Gives `keep`, or else a temporary folder. A failed measurement inside ends the script with its message."""
    with tempfile.TemporaryDirectory() as temporary:
        try:
            folder = (keep or Path(temporary)).absolute()
            folder.mkdir(parents=True, exist_ok=True)
            yield folder
        except (BenchmarkError, OSError) as error:
            sys.exit(str(error))


def program(name: str) -> Path:
    """The type of an option that names a program, by its path or on PATH."""
    found = shutil.which(name)
    if not found:
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return Path(found).absolute()


def run(command: Command, folder: Path | None = None, environment: Environment | None = None, stdin: str = "") -> str:
    """Returns the standard output. `environment` adds to that of this process."""
    words = [str(word) for word in command]
    variables = {**os.environ, **(environment or {})}
    try:
        ended = subprocess.run(words, cwd=folder, env=variables, input=stdin, capture_output=True, text=True)
    except OSError as error:
        raise BenchmarkError(f"cannot run {words[0]}: {error.strerror}") from error
    if ended.returncode:
        raise BenchmarkError(f"`{' '.join(words)}` ended with status {ended.returncode}:\n{ended.stderr[-1500:]}")
    return ended.stdout


def seconds_to_run(command: Command, folder: Path) -> float:
    start = time.perf_counter()
    run(command, folder)
    return time.perf_counter() - start


def compile_helper(source: str, output: Path, *flags: object) -> Path:
    """Compiles one of the C or C++ files beside these scripts."""
    compiler = "gcc" if source.endswith(".c") else "g++"
    run([compiler, "-O2", Path(__file__).parent / source, *flags, "-o", output])
    return output
