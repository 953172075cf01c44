"""What the nodes' facts and error counters say about them."""
