"""The family `generation`: which engine and quantisation should run a language model."""
