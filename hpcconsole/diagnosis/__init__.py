"""From endings and measurements to verdicts and findings, with no I/O."""
