"""Tables of cases: in memory, from files, and generated."""
