"""The `%%nomm` cell magic, which `%load_ext nommc` adds to IPython."""

from __future__ import annotations

import keyword
from typing import Any

from nommc.errors import Error
from nommc.model import Model


def register(shell: Any) -> None:
    from IPython.core.error import UsageError

    def nomm(line: str, cell: str) -> Model:
        """Compiles the cell as a NoMM script, and keeps it in `model`, or in the variable that the line
        names."""
        name = line.strip() or "model"
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError(f"%%nomm takes one name for the model, and not {name!r:.60}")
        try:
            # The magic's own line counts, so that a mistake has the line number that the editor shows.
            model = Model("\n" + cell, "<cell>")
        except Error as error:
            raise UsageError(f"\n{error}") from None
        shell.user_ns[name] = model
        return model

    shell.register_magic_function(nomm, "cell")
