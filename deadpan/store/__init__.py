"""The result table: its columns, its commits, and the view of current posts."""
