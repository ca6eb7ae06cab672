class SettingsError(Exception):
    """A setting is unknown, missing or invalid. The message is written for the user."""
