"""The study file, validated, and the parts wired together."""
