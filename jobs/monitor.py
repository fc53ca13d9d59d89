"""`sparkeval monitor`, for spark-submit. It takes the same arguments."""

import sys

from sparkeval.cli import main

sys.argv.insert(1, "monitor")
sys.exit(main())
