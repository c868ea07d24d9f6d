"""The space of a tree's prunings, and the methods that search it."""
