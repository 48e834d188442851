from ptmc_agents.cli.main import main

raise SystemExit(main())
