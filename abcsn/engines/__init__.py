"""Where batches of simulations run."""
