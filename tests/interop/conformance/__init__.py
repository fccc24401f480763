"""Runs the official MCP conformance suite, with and without the proxy."""
