"""How a results folder and its run stand."""
