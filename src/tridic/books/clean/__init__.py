"""`books clean`: tidy records, with ids for authors and publishers."""
