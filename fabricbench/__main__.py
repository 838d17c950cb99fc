import sys

from fabricbench.commands import main

sys.exit(main())
