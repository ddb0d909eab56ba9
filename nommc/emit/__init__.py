"""A plan written out as C."""
