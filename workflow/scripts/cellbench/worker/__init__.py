"""What runs inside a measuring process. It needs only the standard library."""
