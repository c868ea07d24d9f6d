"""What the members of an ensemble said, and the ways to give it."""
