"""The search for the fastest way to load the user's images."""
