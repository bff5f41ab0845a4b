"""The `toolcell` command, which the native module holds. This file also runs by itself, outside its package."""

import importlib
import os
import signal
import sys

# The flags keep the user's packages and variables out of the process that compiles strangers' plugins.
COMMAND = (sys.executable, ["-I", "-S", os.path.abspath(__file__)])


def main() -> None:
    arguments = sys.argv[1:]
    # Python's own handler would act only after the command. A compiler outlives a Ctrl-C that its host survives.
    signal.signal(signal.SIGINT, signal.SIG_IGN if arguments[:1] == ["compile"] else signal.SIG_DFL)
    native = importlib.import_module(f"{__package__}._native" if __package__ else "_native")
    sys.exit(native.run_command(*COMMAND, arguments))


if __name__ == "__main__":
    sys.path.append(os.path.dirname(__file__))
    main()
