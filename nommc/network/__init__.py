"""The checked, immutable model."""
