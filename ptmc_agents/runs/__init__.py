"""A run: its config, its folder, its phases, and the loop that executes them."""
