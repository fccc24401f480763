"""Starts the proxy and the client programs."""
