"""Every feature through Python and the command line, small and large, beside its peer."""
