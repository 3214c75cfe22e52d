"""Expressions in `${{ }}`, and how their values reach a shell."""
