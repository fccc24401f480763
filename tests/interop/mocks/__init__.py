"""Stand-ins for the services behind the proxy. All of them listen on loopback only."""
