"""Instruments: memory, energy, clocks, load and NVML."""
