"""Augmentation pipelines: from files on disk to a normalised batch on the device."""
