"""The two training loops, on-policy and replay, and what they share."""
