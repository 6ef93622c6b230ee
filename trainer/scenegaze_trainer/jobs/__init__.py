"""Running and resuming long work."""
