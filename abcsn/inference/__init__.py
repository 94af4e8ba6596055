"""Guided SMC-ABC for any simulator. Knows nothing of supernovae."""

MOST_SIMULATIONS = 2_000_000
