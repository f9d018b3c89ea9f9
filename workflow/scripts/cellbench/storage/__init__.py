"""The results folder, the cache, locks and the bucket."""
