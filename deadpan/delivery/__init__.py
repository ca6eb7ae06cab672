"""Getting results to other people and systems: alerts, the hand-off and exports."""
