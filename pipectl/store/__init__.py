"""Runs, checkpoints, claims and logs in the state folder."""
