from cellgauge.cli.main import main

raise SystemExit(main())
