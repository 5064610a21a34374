"""A dataset shown: as one HTML page (`page`), or at a glance in a terminal (`glance`)."""
