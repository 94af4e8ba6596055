"""The three simulators: distance, catalogue and light-curve."""
