"""What runs inside a worker process. Standard library only, so any interpreter can host it."""
