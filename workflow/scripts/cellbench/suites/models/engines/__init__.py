"""The built-in engines. These modules run in the measuring process."""
