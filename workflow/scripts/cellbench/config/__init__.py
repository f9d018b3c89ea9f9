"""From files and the command line to typed settings."""
