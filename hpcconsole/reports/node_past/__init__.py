"""One node through all stored runs, in words and as JSON."""
