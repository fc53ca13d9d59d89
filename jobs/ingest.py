"""`sparkeval ingest`, for spark-submit. It takes the same arguments."""

import sys

from sparkeval.cli import main

sys.exit(main(["ingest", *sys.argv[1:]]))
