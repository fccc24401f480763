"""One non-interactive run of an agent, against a model that follows a script."""
