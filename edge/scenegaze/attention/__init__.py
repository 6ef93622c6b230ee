"""From directions to the user's question: who looked at what, and for how long."""
