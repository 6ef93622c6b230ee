"""The ways of learning a forest."""
