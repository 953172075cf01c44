"""All that a front can do."""
