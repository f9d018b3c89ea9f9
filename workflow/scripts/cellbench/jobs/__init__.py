"""What the nodes of the DAG do."""
