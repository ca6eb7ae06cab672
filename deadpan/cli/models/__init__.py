"""The commands that make, measure and prepare model folders."""
