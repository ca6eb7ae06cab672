"""Posts in, results out: the sources, the scorer and the pipeline loop."""
