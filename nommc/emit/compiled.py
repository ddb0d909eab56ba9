"""Keeps compiled templates between processes. Compiling them takes longer than the rest of a first sweep."""

from __future__ import annotations

from contextlib import suppress

import jinja2
from jinja2.bccache import Bucket

from nommc.cache import cache_folder, make_private
from nommc.errors import BuildError


class CompiledTemplates(jinja2.BytecodeCache):
    """Where the cache cannot be used, templates are compiled afresh."""

    def _files(self) -> jinja2.BytecodeCache:
        make_private(folder := cache_folder())
        return jinja2.FileSystemBytecodeCache(str(folder), f"%s-{jinja2.__version__}.template")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # A damaged file can raise anything.
            self._files().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, BuildError):
            self._files().dump_bytecode(bucket)
