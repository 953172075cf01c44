"""The seven screens."""
