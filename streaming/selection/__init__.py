"""Which posts to keep: watches, and the filters of a replay."""
