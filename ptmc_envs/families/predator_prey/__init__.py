"""Predator-Prey: predators on a grid catch stags in pairs and hares alone."""
