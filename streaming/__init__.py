"""Posts in, results out: formats, sources, the pipeline loop and the result table."""
