"""`sparkeval run`, for spark-submit. It takes the same arguments."""

import sys

from sparkeval.cli import main

sys.exit(main(["run", *sys.argv[1:]]))
