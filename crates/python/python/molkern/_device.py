"""Choosing where to compute."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from . import _native

# By process too, since a GPU does not survive a fork. Plans of one device share its compiled kernels.
_opened: dict[tuple[int, str, int | None], _native.Device] = {}


def offer_nvrtc() -> None:
    """Tells the library where this interpreter's packages would keep NVRTC, even if its environment is inactive."""
    packages = [Path(entry, "nvidia") for entry in sys.path if entry]
    _native.offer_libraries([folder for root in packages for name in ("*/lib", "*/bin") for folder in root.glob(name)])


def open_device(name: str, threads: int | None = None) -> _native.Device:
    key = (os.getpid(), name, threads)
    if key not in _opened:
        if name != "cpu":
            offer_nvrtc()
        device = _native.Device(name, threads)
        _opened[key] = _opened.setdefault((key[0], device.name, threads), device)
    return _opened[key]


class Device:
    """The CPU or one GPU. Wherever a `Device` is taken, so is its name.

    `name` is `auto`, `cpu`, `cuda`, `cuda:N`, `hip` or `hip:N`. `auto` takes the first GPU that works, or else the CPU;
    any other name never falls back. `threads` is for the CPU, whose results do not depend on it. The default is one for
    each core.
    """

    def __init__(self, name: str = "auto", threads: int | None = None) -> None:
        self._native = open_device(name, threads)
        self._threads = threads

    @property
    def name(self) -> str:
        """What was opened, such as `cpu` or `cuda:0`."""
        return self._native.name

    @property
    def description(self) -> str:
        """The hardware, in words."""
        return self._native.description

    def __repr__(self) -> str:
        return f"Device({self.name!r}{'' if self._threads is None else f', threads={self._threads}'})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.name, self._threads) == (other.name, other._threads)

    def __hash__(self) -> int:
        return hash((self.name, self._threads))

    def __reduce__(self) -> tuple[type["Device"], tuple[str, int | None]]:
        return Device, (self.name, self._threads)


DeviceLike: TypeAlias = Device | str


def as_device(device: DeviceLike | None) -> Device:
    if isinstance(device, Device):
        return device
    # A `torch.device` prints as its name.
    name = "auto" if device is None else str(device)
    return Device("cpu" if name == "cpu:0" else name)


@dataclass(frozen=True)
class Probe:
    """One answer of `devices`.

    - `name`: what `Device` calls it.
    - `is_available`: whether it opened.
    - `description`: the hardware, or else why it cannot be used.
    """

    name: str
    is_available: bool
    description: str


def devices() -> list[Probe]:
    """Tries every device of every backend."""
    offer_nvrtc()
    return [Probe(*found) for found in _native.probe()]
