from hpcconsole.cli.main import main

raise SystemExit(main())
