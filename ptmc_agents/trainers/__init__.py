"""The two training loops, on-policy and replay. They know no method by name."""
