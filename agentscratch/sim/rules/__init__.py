"""What the API rejects. These modules read requests, and never answer one."""
