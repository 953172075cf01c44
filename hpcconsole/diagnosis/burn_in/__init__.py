"""Sums up the rounds of a burn-in, each of which has been judged as a run of its own."""
