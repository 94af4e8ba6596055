"""Jobs built on whole studies."""
