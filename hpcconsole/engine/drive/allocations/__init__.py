"""Runs a sweep's jobs as steps, inside allocations that take the idle nodes.

A job that is a step keeps its script, claims, records and logs. Only its way to the nodes differs.
Whatever goes wrong with steps ends in a job of the usual kind, so it is judged as such a job is.
"""
