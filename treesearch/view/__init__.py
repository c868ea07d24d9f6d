"""Pictures, exports and the report."""
