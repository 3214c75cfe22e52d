"""What only a real run does: claim, dispatch, settle and recover."""
