"""Which task comes next, and whether it has to run. Runs and plans share all of this."""
