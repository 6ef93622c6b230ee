"""Every setting, and nothing that runs."""
