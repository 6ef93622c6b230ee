"""Recordings and archives, as shards to learn from."""
