import dataclasses
import inspect
import json
import re
import signal
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest

import molkern
from support import REPOSITORY, package, python

PROGRAM = Path(sysconfig.get_path("scripts"), "molkern")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (REPOSITORY / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_readme_example_runs(tmp_path):
    (example,) = examples("README.md")
    assert len(example.splitlines()) == 5
    total, *_, pairs = python(example, cwd=tmp_path).split()
    water = molkern.salt_water()
    # About −10 kcal/mol for each water, and −100 for each ion.
    assert -14 < float(total) / len(water.waters) < -10
    assert int(pairs) == len(molkern.neighbors(water.positions, water.cell, 5.0)[0])


@pytest.mark.parametrize("page", ["docs/python.md", "docs/python-adapters.md"])
def test_the_manual_examples_run(page, tmp_path):
    for name in ("ase", "MDAnalysis", "openmm", "torch"):
        package(name)
    # Those that open the reader's own files start by saying so.
    runnable = [example for example in examples(page) if not example.startswith("# With your own files")]
    assert len(runnable) >= 3
    python("\n".join(runnable), cwd=tmp_path)


def test_numpy_is_all_that_it_needs():
    assert [line for line in metadata.requires("molkern") if "extra" not in line] == ["numpy>=1.26"]
    script = "import sys; import numpy; before = set(sys.modules); import molkern; print(*set(sys.modules) - before)"
    imported = {name.partition(".")[0] for name in python(script).split()}
    assert imported - sys.stdlib_module_names <= {"molkern", "numpy"}
    assert molkern.__version__ == metadata.version("molkern")


def test_one_wheel_serves_every_python_and_has_its_types():
    assert "-cp311-abi3-" in "-" + metadata.distribution("molkern").read_text("WHEEL").split("Tag: ")[1]
    assert {"py.typed", "_native.pyi"} <= {file.name for file in metadata.files("molkern")}


def test_everything_public_has_a_docstring():
    for name in molkern.__all__:
        item = getattr(molkern, name)
        if callable(item):
            assert item.__doc__ and not item.__doc__.startswith(f"{name}("), name
        for field in dataclasses.fields(item) if dataclasses.is_dataclass(item) else ():
            assert field.name.startswith("_") or f"`{field.name}`" in "".join(map(inspect.getdoc, item.__mro__)), field
        for own, member in inspect.getmembers(item) if isinstance(item, type) else ():
            if not own.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
                assert member.__doc__, f"{name}.{own}"


def test_the_command_is_installed(tmp_path):
    (tmp_path / "pär.xyz").write_text("2\n\nH 0 0 0\nH 1 0 0\n")
    run = [PROGRAM, "neighbors", tmp_path / "pär.xyz", "--cutoff", "2", "--json"]
    assert json.loads(subprocess.run(run, capture_output=True, check=True).stdout)["frames"][0]["pairs"] == 1
    for arguments, status, message in [(["energy", "none"], 1, "cannot read none"), (["nothing"], 2, "Usage: molkern")]:
        done = subprocess.run(
            [sys.executable, "-m", "molkern", *arguments], capture_output=True, text=True, cwd=tmp_path
        )
        assert (done.returncode, message in done.stderr) == (status, True)


def test_ctrl_c_ends_the_command():
    def restore():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    # It has started by the time of its notice, and then waits for ever for its input.
    run = [PROGRAM, "rdf", "/dev/stdin", "--a", "all"]
    with subprocess.Popen(run, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore) as program:
        assert b"auto chose" in program.stderr.readline()
        program.send_signal(signal.SIGINT)
        assert program.wait(60) == -signal.SIGINT
