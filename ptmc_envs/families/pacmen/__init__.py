"""Pac-Men: four agents with a narrow view eat the dots in four rooms of a maze."""
