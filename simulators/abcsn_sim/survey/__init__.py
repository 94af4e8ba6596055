"""What a telescope does: cadence, noise, selection, photometry and presets."""
