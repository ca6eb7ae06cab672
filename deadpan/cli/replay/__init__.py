"""Scoring archives."""
