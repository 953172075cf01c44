"""A sweep's diagnosis in words. Nothing else words a finding or a node's verdict."""
