"""`deadpan forget`: removing posts on request, from view and from the disk."""
