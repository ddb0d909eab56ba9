"""Script text to a tree with source spans."""
