"""Judging a model by tracks that it has not seen."""
