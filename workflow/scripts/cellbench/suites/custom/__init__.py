"""The user's own functions."""
