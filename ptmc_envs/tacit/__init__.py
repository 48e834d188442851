"""Priors and the variants built on them."""
