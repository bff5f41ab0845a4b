"""`python -m toolcell_host` is the `toolcell` command."""

from ._command import main

main()
