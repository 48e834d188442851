"""The network interface, the built-in networks, and distributions over actions."""
