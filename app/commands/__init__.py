"""One module a command. Each imports NumPy and the rest inside its function, to keep `--help` quick."""
