"""Runs a cell or a pair under the meters, and makes its record."""
