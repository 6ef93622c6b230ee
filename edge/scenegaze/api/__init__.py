"""The pipeline for Python programs, and the table of people that it shares with the commands."""
