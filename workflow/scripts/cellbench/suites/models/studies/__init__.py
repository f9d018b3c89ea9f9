"""The startup, deployment and quality studies of the model families."""
