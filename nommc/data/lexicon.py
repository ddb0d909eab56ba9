"""Provisional codes for terms, so that no Python object is kept for a token."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from nommc.data.cells import Label, in_order, is_list, to_label
from nommc.data.messages import BadCell, show

_SHORT_LIST = 4


class Memo(dict[Any, bytes]):
    """Packed int32 codes by key, so that a document is coded by one join, with no Python loop."""

    def __init__(self, compute: Callable[[Any], bytes]) -> None:
        self.compute = compute

    def __missing__(self, key: Any) -> bytes:
        packed = self[key] = self.compute(key)
        return packed

    def join(self, keys: Iterable[Any]) -> bytes:
        return b"".join(map(self.__getitem__, keys))


class Lexicon:
    """Terms in the order met. Those cut from text have codes of their own, since only they are pruned."""

    def __init__(self, terms: Sequence[Label] = ()) -> None:
        self.terms = list(terms)
        self.from_text = bytearray(len(terms))
        self.listed = Memo(partial(self._add, False))
        self.written = Memo(partial(self._add, True))
        self._adopted: dict[Lexicon, np.ndarray] = {}

    def _add(self, from_text: bool, term: Any) -> bytes:
        self.terms.append(to_label(term))
        self.from_text.append(from_text)
        return (len(self.terms) - 1).to_bytes(4, sys.byteorder)

    def encode(self, items: Any) -> bytes:
        """The codes of a flat list."""
        if isinstance(items, Coded):
            return bytes(self._adopt(items.lexicon).take(items.codes).data)
        try:
            return self.listed.join(items.tolist() if isinstance(items, np.ndarray) else in_order(items))
        except TypeError:
            nested = next((item for item in items if is_list(item)), items)
            raise BadCell(f"expected a flat list, and found {show(nested)} in it") from None

    def _adopt(self, other: Lexicon) -> np.ndarray:
        if other not in self._adopted:
            self._adopted[other] = self.codes_of(other.terms, other.from_text)
        return self._adopted[other]

    def codes_of(self, terms: Iterable[Label], from_text: Iterable[int]) -> np.ndarray:
        """The codes here of another lexicon's terms."""
        memos = (self.listed, self.written)
        return np.frombuffer(
            b"".join(memos[f][term] for term, f in zip(terms, from_text, strict=True)), np.int32
        )

    def compact(self, cell: Any, depth: int = 3) -> Any:
        """A cell of a stream, with its long lists coded. Anything else is left to be judged later."""
        if not isinstance(cell, list) or not cell or not depth:
            return cell
        if isinstance(cell[0], list):
            return [self.compact(part, depth - 1) for part in cell]
        if len(cell) < _SHORT_LIST:
            return cell
        try:
            if isinstance(cell[0], float):
                return np.array(cell) if set(map(type, cell)) <= {float, int} else cell
            return Coded(np.frombuffer(self.encode(cell), np.int32), self)
        except BadCell:
            return cell

    def text_mask(self) -> np.ndarray:
        return np.array(self.from_text, dtype=bool)


class Coded(Sequence[Any]):
    """A list cell, held as codes of a lexicon."""

    __slots__ = ("codes", "lexicon")

    def __init__(self, codes: np.ndarray, lexicon: Lexicon) -> None:
        self.codes = codes
        self.lexicon = lexicon

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Coded(self.codes[index], self.lexicon)
        return self.lexicon.terms[self.codes[index]]

    def __iter__(self) -> Iterator[Label]:
        return map(self.lexicon.terms.__getitem__, self.codes.tolist())

    def __repr__(self) -> str:
        return repr(list(self[:20]))
