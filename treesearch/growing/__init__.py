"""Growers, and the finder of tests that operators share."""
