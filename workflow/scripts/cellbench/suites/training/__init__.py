"""Whether training waits for its data: the user's own script, run unchanged."""
