"""What `pipectl watch` looks at, and the waiting for it to change."""
