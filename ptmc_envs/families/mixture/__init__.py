"""Several simulated battles as one task, padded to common shapes."""
