"""A reader for each benchmark but OSU, and what they share."""
