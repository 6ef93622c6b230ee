"""Benfold and Reid's model of head direction: the forest and the chain."""
