"""Measuring a checkpoint beside baselines, and plotting what it does."""
