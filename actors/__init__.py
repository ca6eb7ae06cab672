"""Ray Serve deployments around `models` and `streaming`."""
