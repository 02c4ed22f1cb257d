"""The nonbonded energy as a function that PyTorch can differentiate, once."""

from typing import Any, NoReturn

import numpy as np
import torch

from ._device import DeviceLike
from ._libraries import lend
from ._model import Model
from ._settings import Settings
from ._topology import Topology
from ._values import floats

__all__ = ["NonbondedEnergy"]


class NonbondedEnergy(torch.nn.Module):
    """Lennard-Jones and electrostatics, PME included, in kcal/mol. It has gradients for positions, cell and charges.

    **Second derivatives are not offered.** Differentiating a gradient, as a Hessian or a loss on forces does, raises
    `NotImplementedError`. To train another term of the energy on forces, use `loss.backward(inputs=parameters)`.

    It computes on `device`, which defaults to that of the positions. It plans at the first call, and again if the
    device changes or if a cell vector has grown by a tenth or halved; a `grid` in the settings always stays.
    """

    def __init__(self, topology: Topology, settings: Settings, *, device: DeviceLike | None = None) -> None:
        super().__init__()
        self._model, self._device = Model(topology, settings), device

    def forward(
        self, positions: torch.Tensor, cell: torch.Tensor | None, charges: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Returns a scalar with the type and the device of `positions`, whose shape is (atoms, 3).

        The rows of `cell` are its vectors, and `None` is an open system. Its gradient is at fixed Cartesian positions.
        `charges` replaces the topology's for this call.
        """
        if not isinstance(positions, torch.Tensor) or positions.dtype not in (torch.float32, torch.float64):
            raise TypeError("invalid positions: they must be a tensor of float32 or float64")
        energy: torch.Tensor = _Energy.apply(
            self._model, self._device, torch.is_grad_enabled(), positions, cell, charges
        )
        return energy


class _Energy(torch.autograd.Function):
    """Forces come with the energy, so `forward` finds every gradient and `backward` only scales them."""

    @staticmethod
    def forward(
        ctx: Any,
        model: Model,
        device: DeviceLike | None,
        is_recording: bool,
        positions: torch.Tensor,
        cell: torch.Tensor | None,
        charges: torch.Tensor | None,
    ) -> torch.Tensor:
        wanted = [is_recording and needs for needs in ctx.needs_input_grad[3:]]
        vectors = None if cell is None else floats("cell", cell, 3, 3)
        plans = model.prepare(device or lend("positions", positions).device, vectors)
        # The cell's gradient is a small difference of large sums of them.
        out = (
            torch.empty_like(positions, dtype=torch.float64, memory_format=torch.contiguous_format)
            if wanted[1]
            else None
        )
        result = plans.evaluate(positions, vectors, wanted[1], charges, out)

        gradients: list[torch.Tensor | None] = [None, None, None]
        if wanted[0]:
            gradients[0] = result.forces.neg().to(positions.dtype)
        if wanted[1] and vectors is not None:
            # A strain moves the atoms with the cell, so their part of its derivative is taken out.
            of_atoms = -(positions.double().T @ result.forces).numpy(force=True)
            gradients[1] = torch.from_numpy(np.linalg.solve(vectors.T, result.by_strain - of_atoms)).to(cell)
        if wanted[2]:
            gradients[2] = plans.per_atom(positions, vectors, charges).potential.to(charges)
        inputs = [
            tensor if is_wanted else None for tensor, is_wanted in zip((positions, cell, charges), wanted, strict=True)
        ]
        ctx.save_for_backward(*gradients, *inputs)
        return positions.new_full((), result.energy)

    @staticmethod
    def backward(ctx: Any, *weights: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        saved = ctx.saved_tensors
        gradients, inputs = saved[:3], saved[3:]

        def scaled(gradient: torch.Tensor) -> torch.Tensor:
            if torch.is_grad_enabled():
                gradient = _LastDerivative.apply(gradient, *inputs)
            return weights[0].to(gradient) * gradient

        return None, None, None, *(None if gradient is None else scaled(gradient) for gradient in gradients)


class _LastDerivative(torch.autograd.Function):
    """Ties a gradient to the inputs. Otherwise autograd would take it for a constant, and its derivative for zero."""

    @staticmethod
    def forward(ctx: Any, gradient: torch.Tensor, *inputs: torch.Tensor | None) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, *weights: torch.Tensor) -> NoReturn:
        raise NotImplementedError(
            "molkern.torch offers no second derivatives, so its gradients cannot be differentiated by positions, cell "
            "or charges; to train other terms on forces, use loss.backward(inputs=parameters) with parameters that "
            "these three do not depend on"
        )
