"""Looks after boards from a workstation: push, pull, rollback, status, confirm and doctor.

Each command is a conversation (`messages`) with the board's `agent`, over SSH or in this process.
"""
