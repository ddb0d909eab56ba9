"""Files, frames and matrices to packed corpora."""

from nommc.data.corpus import Corpus, Design, Members
from nommc.data.options import ReadOptions
from nommc.data.packing import pack, unpack, validate
from nommc.data.reading import read_corpus, read_new

__all__ = [
    "Corpus",
    "Design",
    "Members",
    "ReadOptions",
    "pack",
    "read_corpus",
    "read_new",
    "unpack",
    "validate",
]
