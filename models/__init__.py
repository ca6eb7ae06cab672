"""The detector, the explainer and their training. Importing this package loads no torch."""
