from scenegaze.cli.main import main

raise SystemExit(main())
