"""The untimed programs that fill the cache. Each does the `task` of its assignment."""
