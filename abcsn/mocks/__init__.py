"""Simulated data sets: drawing one, and writing it."""
