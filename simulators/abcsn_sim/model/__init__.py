"""What supernovae are in nature: parameters, formulas, cosmology, populations and rates."""
