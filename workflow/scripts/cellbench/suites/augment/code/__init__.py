"""`cellbench code`: a row's pipeline as a plain Python file."""
