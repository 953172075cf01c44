"""Plans runs, writes their job scripts, and drives them."""
