"""Whole models, trained and run by several engines."""
