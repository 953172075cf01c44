"""The command line. Commands import what they need late, to keep start-up short."""
