"""Real agent runtimes under `outwarden run`, in a network namespace with loopback alone."""
