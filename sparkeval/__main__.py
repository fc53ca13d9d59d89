from sparkeval.cli import main

raise SystemExit(main())
