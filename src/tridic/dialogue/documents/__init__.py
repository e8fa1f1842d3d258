"""Files to pages: images, PDF and Word."""
