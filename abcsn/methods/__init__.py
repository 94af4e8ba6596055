"""The ways to get a posterior from a `Problem`."""
