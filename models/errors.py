class ModelError(Exception):
    """A model cannot be loaded or trained. The message is written for the user."""
