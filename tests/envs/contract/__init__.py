"""What every registered id promises. The numbers are those of the list in docs/architecture.md."""
