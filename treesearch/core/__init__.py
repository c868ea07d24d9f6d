"""Search in any space: protocols, strategies, tracing and the registry."""
