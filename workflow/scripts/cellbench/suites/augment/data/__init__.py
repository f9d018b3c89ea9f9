"""From a folder, an archive or the sample to a manifest of whole images."""
