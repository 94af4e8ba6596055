"""What is worked out from any method's posterior: misfit, limits and the Hubble diagram."""
