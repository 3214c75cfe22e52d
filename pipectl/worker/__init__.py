"""What runs inside a worker process. Standard library only, so that any Python from 3.9 can host it."""
