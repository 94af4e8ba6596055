"""What the methods that sample a likelihood have in common."""
