"""The commands: their flags, and the little that joins them to the library."""
