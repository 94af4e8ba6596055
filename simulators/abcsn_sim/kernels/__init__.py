"""Compiled code. Short scalar functions that the compiler inlines into a few loops."""
