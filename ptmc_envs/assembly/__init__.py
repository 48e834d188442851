"""Puts a task together: finds its core, stacks variants on it and plays episodes."""
