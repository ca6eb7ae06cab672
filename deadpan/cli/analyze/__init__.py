"""Scoring one post."""
