"""The parts of the `cellbench` command that are loaded only when it is their turn."""
