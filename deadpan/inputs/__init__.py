"""Reading posts: `archives` finds the records in files, and `formats` understands each."""
