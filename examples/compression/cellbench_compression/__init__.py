"""A suite for cellbench. The measuring process imports this file too, so it stays empty."""
