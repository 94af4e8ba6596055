"""From a checked study file and its data files to a `Problem`."""
