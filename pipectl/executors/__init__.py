"""The only starter of task processes."""
