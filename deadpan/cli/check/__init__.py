"""Testing a set-up before a run."""
