"""The backends of the `video` family. Each draws once for a whole clip."""
