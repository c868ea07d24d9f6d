"""The page that steps through searches: its data, and beside that its markup, style and scripts."""
