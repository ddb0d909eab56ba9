"""A fit's results for other programs."""

from nommc.export.files import write_table
from nommc.export.mallet import write_mallet
from nommc.export.tidy import frame, tables, write_tables
from nommc.export.viewers import pyldavis, to_arviz, traces

__all__ = ["frame", "pyldavis", "tables", "to_arviz", "traces", "write_mallet", "write_table", "write_tables"]
