"""Simulated data sets: drawing and writing one, and the bias that selection leaves in them."""
