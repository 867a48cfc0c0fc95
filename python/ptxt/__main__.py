"""The `ptxt` command, also as `python -m ptxt`."""

import contextlib
import signal
import sys
import traceback

from ptxt import _native, _pass


def main() -> int:
    # Python's handler would only take note of Ctrl-C until the command is over.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # What a pass prints must not end up in the PTX.
    with contextlib.redirect_stdout(sys.stderr):
        status, cause = _native.main(["ptxt", *sys.argv[1:]])
    if status and cause:
        frames = cause.__traceback__
        if frames and frames.tb_frame.f_globals is vars(_pass):
            frames = frames.tb_next
        if frames or isinstance(cause, SyntaxError):
            traceback.print_exception(type(cause), cause, frames)
    return status


if __name__ == "__main__":
    sys.exit(main())
