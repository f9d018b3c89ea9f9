"""One module for each library, imported only by the process that measures it."""
