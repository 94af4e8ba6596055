"""Spectra and bands: sources, flux tables and chromatic scatter."""
