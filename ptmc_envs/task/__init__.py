"""What every family of tasks builds on."""
