import copy
import math
from dataclasses import replace

import numpy as np
import pytest

import molkern
from support import TRICLINIC, Library, dimers, direct_sum, package, relative_rms

torch = package("torch")
NonbondedEnergy = package("molkern.torch").NonbondedEnergy

TOPOLOGY, POSITIONS = dimers()
# The energy is smooth at the cutoff, so that differences can follow it.
SMOOTH = molkern.Settings(7.5, switch="quintic", switch_distance=6.0, ewald_tolerance=1e-6)
SETTINGS = {
    "pme": SMOOTH,
    "tail": replace(SMOOTH, tail_correction=True),
    "reaction field": replace(SMOOTH, reaction_field=math.inf),
}


def leaves(device, dtype=torch.float64):
    values = (POSITIONS, TRICLINIC, TOPOLOGY.charges)
    return [torch.tensor(array, dtype=dtype, device=device, requires_grad=True) for array in values]


def slope(energy, inputs, which, direction, step):
    """By a central difference of fourth order."""

    def at(multiple):
        moved = [
            tensor.detach() + (multiple * step * direction if k == which else 0) for k, tensor in enumerate(inputs)
        ]
        return energy(*moved).item()

    return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)


@pytest.mark.parametrize("settings", SETTINGS)
def test_gradients_match_finite_differences(device, settings):
    energy, rng = NonbondedEnergy(TOPOLOGY, SETTINGS[settings]), np.random.default_rng(2)
    with Library("torch" if device == "cpu" else "torch-cuda").stream():
        inputs = leaves(device)
        gradients = torch.autograd.grad(energy(*inputs), inputs)
        # Differences of an energy in f32 need long steps, so they are taken along directions and not atom by atom.
        for which, step in [(0, 0.01), (2, 0.05)]:
            for _ in range(4):
                direction = torch.tensor(rng.normal(size=inputs[which].shape), device=device)
                error = slope(energy, inputs, which, direction, step) - (gradients[which] * direction).sum().item()
                assert abs(error) < 1e-3 * gradients[which].norm().item()
        units = torch.eye(9, dtype=torch.float64, device=device).reshape(9, 3, 3)
        numerical = np.array([slope(energy, inputs, 1, unit, 0.02) for unit in units])
        assert relative_rms(gradients[1].cpu().numpy().ravel(), numerical) < 1e-3


def test_the_gradient_of_a_tail_without_a_switch_is_that_of_its_energy():
    gradients, energies = [], []
    for tail in (False, True):
        positions, cell, _ = leaves("cpu")
        energy = NonbondedEnergy(TOPOLOGY, molkern.Settings(7.0, tail_correction=tail))(positions, cell)
        energies.append(energy.item())
        gradients.append(torch.autograd.grad(energy, cell)[0].numpy())
    assert relative_rms(gradients[1] - gradients[0], (energies[0] - energies[1]) * np.linalg.inv(TRICLINIC).T) < 1e-6


def test_an_open_system_in_float32_matches_a_direct_sum(device):
    positions, _, _ = leaves(device, torch.float32)
    energy = NonbondedEnergy(TOPOLOGY, molkern.Settings(math.inf))(positions, None)
    (3 * energy).backward()
    expected, forces = direct_sum(TOPOLOGY, positions.numpy(force=True).astype(float))
    assert (energy.dtype, energy.device, energy.shape) == (torch.float32, positions.device, ())
    assert energy.item() == pytest.approx(expected, rel=1e-5)
    assert relative_rms(positions.grad.cpu().numpy(), -3 * forces) < 1e-5


def test_second_derivatives_raise(device):
    energy = NonbondedEnergy(TOPOLOGY, SMOOTH)
    for which in range(3):
        inputs = leaves(device)
        total = energy(*inputs)
        gradient = torch.autograd.grad(total, inputs[which], create_graph=True)[0]
        # The energy's own part of such a loss must not hide that the other is missing.
        with pytest.raises(NotImplementedError, match="no second derivatives"):
            (total + gradient.square().sum()).backward()
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.autograd.functional.hessian(lambda charges: energy(inputs[0], inputs[1], charges), inputs[2])


def test_a_weight_on_the_energy_can_be_fitted_to_forces():
    (positions, cell, _), weight = leaves("cpu"), torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    gradient = torch.autograd.grad(
        weight * NonbondedEnergy(TOPOLOGY, SMOOTH)(positions, cell), positions, create_graph=True
    )[0]
    assert torch.autograd.grad(gradient.square().sum(), weight)[0].item() == pytest.approx(
        gradient.square().sum().item()
    )


def test_another_term_can_be_trained_on_the_summed_forces():
    (positions, cell, _), stiffness = leaves("cpu"), torch.tensor(0.1, dtype=torch.float64, requires_grad=True)
    total = NonbondedEnergy(TOPOLOGY, SMOOTH)(positions, cell) + 0.5 * stiffness * positions.square().sum()
    gradient = torch.autograd.grad(total, positions, create_graph=True)[0]
    gradient.square().sum().backward(inputs=[stiffness])
    assert stiffness.grad.item() == pytest.approx(2 * (gradient * positions).sum().item())


def test_calls_leave_no_trace_in_one_another():
    energy, (positions, cell, charges) = NonbondedEnergy(TOPOLOGY, replace(SMOOTH, precision="exact")), leaves("cpu")
    first, doubled = energy(positions, cell, charges), energy(positions, cell, 2 * charges)
    assert energy(positions, cell).item() == first.item() != doubled.item()
    one, two = (torch.autograd.grad(total, charges)[0].numpy() for total in (first, doubled))
    assert relative_rms(two, 4 * one) < 1e-5
    # A cell that has outgrown the grid gets a new one, and so does a copy of the module.
    assert energy(2 * positions, 2 * cell).item() == copy.deepcopy(energy)(2 * positions, 2 * cell).item()


def test_what_would_give_wrong_gradients_is_refused():
    with pytest.raises(ValueError, match="fixed atoms"):
        NonbondedEnergy(replace(TOPOLOGY, fixed=[0, 1]), SMOOTH)
    positions, cell, _ = leaves("cpu")
    with pytest.raises(ValueError, match=r"cell: the shape is \(3,\)"):
        NonbondedEnergy(TOPOLOGY, SMOOTH)(positions, cell[0])
