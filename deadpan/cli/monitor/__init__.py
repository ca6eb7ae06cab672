"""`deadpan monitor`: everything that live monitoring needs, from one command."""
