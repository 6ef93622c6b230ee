"""Learns the fine model of near faces (Demirkus et al.)."""
