"""What only a real GPU shows."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import molkern
from support import EXACT, TRICLINIC, Library, dimers, need_cuda, package, python

TOPOLOGY, POSITIONS = dimers()
RADII, SURFACE = np.full(128, 1.5), molkern.SurfaceSettings(spacing=1.5, precision="exact")


@pytest.fixture(params=["torch-cuda", "cupy-cuda", "jax-cuda"])
def gpu(request):
    return Library(request.param)


def dawdler(library):
    """Returns a function that copies an array after tens of milliseconds, so that work that does not wait is wrong."""
    module = library.module
    if library.name == "jax":
        spin = module.jit(lambda busy: module.lax.fori_loop(0, 12, lambda _, x: module.numpy.tanh(x @ x), busy)[0, 0])
        busy = library(np.random.default_rng(0).random((4096, 4096)))
        return lambda array: module.numpy.where(spin(busy) > -2, array, np.nan)
    if library.name == "torch":
        sleep = module.cuda._sleep
    else:
        source = 'extern "C" __global__ void spin(long n) { for (long from = clock64(); clock64() - from < n;); }'
        kernel = module.RawKernel(source, "spin")

        def sleep(cycles):
            kernel((1,), (1,), (np.int64(cycles),))

    def late(array):
        copy = module.full_like(array, np.nan)
        sleep(40_000_000)
        copy[...] = array
        return copy

    return late


def jobs(device):
    """Each takes positions, and returns arrays."""
    forces = molkern.Evaluator(TOPOLOGY, TRICLINIC, EXACT, device=device)
    path = molkern.AlchemicalEvaluator(TOPOLOGY, TRICLINIC, EXACT, molkern.Alchemy(vanishing=[0, 1]), device=device)
    pme = molkern.Pme(TOPOLOGY.charges, TRICLINIC, EXACT, device=device)
    groups = molkern.GroupEnergies(TOPOLOGY, TRICLINIC, EXACT, [range(10), range(10, 50)], device=device)
    atoms = molkern.AtomEnergies(TOPOLOGY, TRICLINIC, EXACT, device=device)
    search, rdf = molkern.NeighborList(5.0, True), molkern.Rdf(6, 12, device=device)
    surface = molkern.Surface(RADII, SURFACE, device=device)
    recharged = molkern.Evaluator(TOPOLOGY, TRICLINIC, EXACT, device=device)

    def with_charges(x):
        recharged.set_charges(x[:, 0] / 64)
        return [recharged.compute(x, TRICLINIC).forces]

    return {
        "charges": with_charges,
        "compute": lambda x: [forces.compute(x, TRICLINIC).forces],
        "enqueue": lambda x: [forces.enqueue(x, TRICLINIC)],
        "alchemy": lambda x: [path.enqueue(x, TRICLINIC, 0.3), path.compute(x, TRICLINIC, 0.6).forces],
        "pme": lambda x: [pme.compute(x, TRICLINIC).forces],
        "groups": lambda x: [groups.compute(x, TRICLINIC).total],
        "atoms": lambda x: [atoms.compute(x, TRICLINIC).potential],
        "pairs": lambda x: search.compute(x, TRICLINIC, True, "ijSD"),
        "rdf": lambda x: [(rdf.add(x, TRICLINIC), rdf.result().counts)[1]],
        "surface": lambda x: [surface.compute(x).vertices],
    }


@pytest.mark.parametrize("own_stream", [False, True])
def test_calls_keep_their_place_in_the_stream(gpu, own_stream):
    frames = [POSITIONS + np.random.default_rng(seed).normal(0, 0.05, (128, 3)) for seed in range(4)]
    late, references = dawdler(gpu), jobs("cpu")
    with gpu.stream() if own_stream else np.errstate():
        given = [gpu(frame) for frame in frames]
        for name, job in jobs("cuda").items():
            # The positions are freed at once, and the results are read by the stream's next kernel.
            got = [[array * 1 for array in job(late(frame))] for frame in given]
            for arrays, frame in zip(got, frames, strict=True):
                for array, expected in zip(arrays, references[name](frame), strict=True):
                    assert np.array_equal(array if isinstance(array, np.ndarray) else gpu.host(array), expected), name


def test_a_step_does_not_wait_for_the_stream():
    library = Library("torch-cuda")
    torch, plan = library.module, molkern.Evaluator(TOPOLOGY, TRICLINIC, EXACT, device="cuda")
    with library.stream():
        positions = library(POSITIONS)
        for _ in range(3):
            expected = library.host(plan.enqueue(positions, TRICLINIC))
        torch.cuda._sleep(4_000_000_000)
        slept = torch.cuda.current_stream().record_event()
        forces = plan.enqueue(positions, TRICLINIC)
        assert not slept.query()
        assert np.array_equal(library.host(forces), expected)


def test_memory_that_jax_has_dropped_is_not_reused_while_it_is_read():
    library = Library("jax-cuda")
    late, plan = dawdler(library), molkern.Evaluator(TOPOLOGY, TRICLINIC, EXACT, device="cuda")
    scales = 1 + 0.01 * np.arange(6)
    given = [library(scale * POSITIONS) for scale in scales]
    got = [late(plan.compute(x, scale * TRICLINIC).forces) for x, scale in zip(given, scales, strict=True)]
    for forces, scale in zip(got, scales, strict=True):
        assert np.array_equal(forces, plan.compute(scale * POSITIONS, scale * TRICLINIC).forces)


def test_no_array_is_copied_through_the_host(gpu, tmp_path):
    torch = package("torch", "cuda")
    all_jobs = jobs("cuda").values()

    def traced(array):
        """The kernels' names, and the bytes of the largest copy to or from the host."""
        for job in [*all_jobs] * 3:
            job(array)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for job in all_jobs:
                job(array)
            torch.cuda.synchronize()
        profile.export_chrome_trace(str(tmp_path / "trace.json"))
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        copies = [event for event in events if event.get("name", "").startswith(("Memcpy HtoD", "Memcpy DtoH"))]
        return {event.get("name") for event in events}, max((copy["args"]["bytes"] for copy in copies), default=0)

    names, largest = traced(gpu(POSITIONS))
    assert {"import_positions", "export_forces", "gather_positions", "copy_charges", "finish_atoms", "ship"} <= names
    assert largest < len(POSITIONS)
    # The profiler does see such copies.
    assert traced(POSITIONS)[1] >= POSITIONS.nbytes


def test_a_plan_on_the_cpu_refuses_arrays_of_a_gpu(gpu):
    for name, job in jobs("cpu").items():
        if name != "pairs":
            with pytest.raises(ValueError, match='plan with device="cuda:0"'):
                job(gpu(POSITIONS))


def test_a_capturing_stream_is_refused():
    library = Library("cupy-cuda")
    plan, positions = molkern.Evaluator(TOPOLOGY, TRICLINIC, EXACT, device="cuda"), library(POSITIONS)
    with library.stream() as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="capturing a graph"):
            plan.enqueue(positions, TRICLINIC)
        stream.end_capture()


def test_a_forked_worker_is_told_that_the_gpu_is_gone():
    need_cuda()
    script = """
import os, molkern
plan = molkern.Rdf(5, 5, device="cuda")
if os.fork() == 0:
    try:
        plan.reset()
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert "before this process was forked" in python(script)


def test_nvrtc_is_found_among_the_interpreters_packages(tmp_path):
    need_cuda()
    found = [file for entry in sys.path if entry for file in Path(entry).glob("nvidia/*/lib/libnvrtc*.so.*")]
    if not found:
        pytest.skip("NVRTC is not installed from PyPI")
    # A folder that nothing but Python's path leads to.
    folder = tmp_path / "nvidia" / "cu13" / "lib"
    folder.mkdir(parents=True)
    for file in found:
        if ".alt." not in file.name:
            shutil.copy(file, folder)
    script = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import molkern
print(molkern.rdf([[0, 0, 0], [1, 0, 0]], None, 2, 1, device="cuda").counts)
print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libnvrtc" in line}})
"""
    environment = {name: value for name, value in os.environ.items() if name != "MOLKERN_NVRTC"}
    counts, *loaded = python(script, env={**environment, "MOLKERN_CACHE_DIR": str(tmp_path / "cache")}).split()
    assert counts == "[2]"
    assert folder in {Path(file).parent for file in loaded}
