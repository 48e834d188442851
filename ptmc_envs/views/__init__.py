"""The interfaces that other libraries expect, each written once for all tasks."""
