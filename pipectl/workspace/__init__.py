"""The user's files: digests, and outputs that are all or nothing."""
