"""Instruments: the timed window, memory, machine state and provenance."""
