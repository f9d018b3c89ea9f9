"""What several test files need: a user's project, generated records, images and a fake NVML."""
