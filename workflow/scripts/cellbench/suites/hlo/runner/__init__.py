"""Compiles and times one program. These modules run in the measuring process."""
