"""Deployments, and the daemon that runs them. Only `api`, `guard`, `daemon` and `cron` need the `server` extra."""
