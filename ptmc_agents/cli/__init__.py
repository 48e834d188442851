"""The `ptmc` command."""
