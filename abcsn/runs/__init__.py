"""A run's folder: what it belongs to, what it resumes from, and what is stored."""
