"""Small things that every layer needs: errors, text, units, hostlists, paths, TOML."""
