"""The backends of the `volume` family, on float32 from 0 to 1."""
