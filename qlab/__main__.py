"""`python -m qlab`: the `qlab` command, for when it is not on the PATH."""

import sys

from qlab.cli import main

sys.exit(main())
