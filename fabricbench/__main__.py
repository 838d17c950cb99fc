"""`python -m fabricbench` is the same as the command `fabricbench`."""

import sys

from fabricbench.cli import main

sys.exit(main())
