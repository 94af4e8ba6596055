"""The study file: its schema, and the rules between its keys."""
