"""`sparkeval sql`, for spark-submit. It takes the same arguments."""

import sys

from sparkeval.cli import main

sys.exit(main(["sql", *sys.argv[1:]]))
