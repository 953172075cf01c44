"""From the figures of one test to how far each trial lies from what it is held against."""
