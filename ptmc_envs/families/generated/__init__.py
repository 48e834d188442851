"""A new simulated battle at every reset, padded to fixed shapes."""
