"""The work of each command, in a module of its name. `run` takes the parsed call, and returns the exit status."""
