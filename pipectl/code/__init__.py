"""Python source to signatures and digests. Never imports the user's code."""
