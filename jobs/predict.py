"""`sparkeval predict`, for spark-submit. It takes the same arguments."""

import sys

from sparkeval.cli import main

sys.exit(main(["predict", *sys.argv[1:]]))
