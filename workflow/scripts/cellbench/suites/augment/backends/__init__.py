"""One module for each library, imported only by the process that measures it."""

import os

# AlbumentationsX reports home by default. Set here, this holds before any backend is imported,
# a user's included, and every worker inherits it.
os.environ.update(ALBUMENTATIONS_NO_TELEMETRY="1", ALBUMENTATIONS_OFFLINE="1")
os.environ.setdefault("VIPS_CONCURRENCY", "1")  # libvips ignores the thread variables
