"""What people run: the commands and their ready-made pipelines."""
