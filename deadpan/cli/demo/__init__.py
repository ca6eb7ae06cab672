"""The whole pipeline on invented posts."""
