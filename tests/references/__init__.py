"""Answers found without abcsn, and the data that go with them. Tests and benchmarks share these."""
