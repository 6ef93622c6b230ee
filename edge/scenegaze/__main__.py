from scenegaze.cli import main

raise SystemExit(main())
