"""Plots, the page and the exports."""
