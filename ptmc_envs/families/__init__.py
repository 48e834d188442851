"""The families of tasks, each with its own rules."""
