"""Copying a user's file as it is, with verdicts beside its rows."""
