"""Deployments, and the daemon that runs them. Only the daemon and its client need the `server` extra."""
