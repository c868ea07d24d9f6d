"""Tables of cases: their columns, labels and splits, and the built-in sets."""
