"""One file a rule. Each adds findings, notes and retests to the examination of one test."""
