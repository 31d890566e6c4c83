"""How a reply reaches the client: HTTP, streams, the cache and injected faults."""
