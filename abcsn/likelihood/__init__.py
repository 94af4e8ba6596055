"""Likelihoods, where one can be written down."""
