"""Reduce a data set, real or simulated, to a vector of fixed length."""
