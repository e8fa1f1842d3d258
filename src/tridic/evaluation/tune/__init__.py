"""`tune`: the search for a model's best settings."""
