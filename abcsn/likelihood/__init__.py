"""Likelihoods, written once for NumPy and JAX, and thin adapters to library samplers."""
