"""One file for each algorithm. `ptmc_agents.registry` names them."""
