"""What stored results add up to: figures, themes and reports."""
