"""The `ptxt` command, also as `python -m ptxt`."""

import signal
import sys

from ptxt import _native


def main() -> int:
    # Python's handler would only take note of Ctrl-C until the command is over.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["ptxt", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
