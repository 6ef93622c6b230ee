"""What every other package needs: errors, logs, files and secrets."""
