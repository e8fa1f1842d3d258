"""Which model is better, by how much, and where it fails."""
