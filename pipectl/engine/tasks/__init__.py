"""From a stage's expressions to a task: its paths, its recipe and its job."""
