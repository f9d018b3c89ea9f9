"""What runs inside the user's script, in any Python from 3.10."""
