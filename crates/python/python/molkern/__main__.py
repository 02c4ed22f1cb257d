"""The `molkern` command."""

import signal
import sys

from . import _native
from ._device import offer_nvrtc


def main() -> int:
    """Runs the program on this process's arguments, and returns its exit status."""
    # Python's handler would only note Ctrl-C until the program had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    offer_nvrtc()
    return _native.run_program(["molkern", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
