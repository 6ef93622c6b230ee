"""What the pages of `setup` and `audit` share: their server, their look and some scripts."""
