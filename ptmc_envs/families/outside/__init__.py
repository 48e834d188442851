"""Users' own PettingZoo and Gymnasium environments behind our batched interface."""
