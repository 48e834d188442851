"""Tuning: the same number of trials for each method of a study, and a study of the winners."""
