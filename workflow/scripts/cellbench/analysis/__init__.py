"""Tables and statistics, from the results folder and nothing else.

Modules here import `scipy` and not `scipy.stats`, which takes a second and then loads on first use.
"""
