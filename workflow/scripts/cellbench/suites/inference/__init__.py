"""One model of the user's, on several runtimes. It imports from `cellbench.suite` alone."""
