"""Sides that are commits: copied into the cache, built there, and searched."""
