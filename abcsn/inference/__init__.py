"""Guided SMC-ABC for any simulator. Knows nothing of supernovae."""
