"""The half of each fleet command that runs on the board."""
