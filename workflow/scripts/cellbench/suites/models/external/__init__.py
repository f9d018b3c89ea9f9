"""Engines that are programs of their own, and speak the driver protocol."""
