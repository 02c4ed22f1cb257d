"""What plans have in common."""

from dataclasses import replace
from typing import Generic, NoReturn, TypeVar

from . import _native
from ._device import Device, DeviceLike, as_device
from ._libraries import lend
from ._settings import Settings
from ._topology import Topology, native_topology
from ._values import Array, Floats, as_cell, check_class, floats

Native = TypeVar("Native", _native.Forces, _native.GroupEnergies, _native.AtomEnergies)
_Arguments = tuple[_native.Device, _native.Topology, Floats | None, Settings]


class Plan:
    _device: Device

    @property
    def device(self) -> Device:
        """Where it computes."""
        return self._device

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; make another from the same arguments")


class EnergyPlan(Plan, Generic[Native]):
    _native: Native
    # Otherwise the host sums them, by partition or by group.
    _READS_CHARGES_ON_GPU = True

    def _arguments(self, topology: Topology, cell: Array | None, settings: Settings, device: DeviceLike) -> _Arguments:
        """Keeps what the properties need, and returns what every native plan starts from."""
        check_class("settings", settings, Settings)
        checked, vectors = native_topology(topology), as_cell(cell)
        self._device, self._settings = as_device(device), settings
        return self._device._native, checked, vectors, settings

    @property
    def settings(self) -> Settings:
        """Every value that it uses. α and the grid were derived for the planned cell, and stay as they are."""
        return replace(self._settings, **self._native.derived_settings())

    def set_charges(self, charges: Array) -> None:
        """Replaces the charges, in e. Those of 1-4 pairs follow."""
        stays = self._READS_CHARGES_ON_GPU and self._device.name != "cpu"
        lent = lend("charges", charges if stays else floats("charges", charges))
        self._native.set_charges(lent.handle, lent.stream)
