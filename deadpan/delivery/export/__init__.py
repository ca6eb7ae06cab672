"""Writing posts to a file for other tools."""
