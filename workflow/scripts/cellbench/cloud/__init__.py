"""`cellbench launch`: a matrix on one Google Cloud VM."""
