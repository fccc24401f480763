"""Real agent runtimes under `outwarden run`, as a plain user with loopback alone."""
