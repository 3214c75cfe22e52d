"""Listeners and renderers."""
