"""Other people's PettingZoo environments behind our batched interface."""
