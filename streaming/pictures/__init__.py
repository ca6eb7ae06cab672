"""Getting the bytes of a post's pictures."""
