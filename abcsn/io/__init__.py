"""Users' files, to and from typed objects."""
