"""What a corpus remembers in order to read new documents the same way."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from nommc.data.messages import blaming
from nommc.data.options import ReadOptions
from nommc.data.text import TextRules


@dataclass
class Recipe:
    columns: dict[str, str] = field(default_factory=dict)
    id_column: str | None = None
    split: str | int | None = None
    ranges: dict[str, str] = field(default_factory=dict)
    """The range of each words variable, the main one first, so that another model can reuse its terms."""
    given: list[str] = field(default_factory=list)
    """The ranges whose labels the user gave in order."""
    text: dict[str, TextRules] = field(default_factory=dict)
    designs: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self))))

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> Recipe:
        with blaming("the saved preprocessing is damaged"):
            recipe = Recipe(**json.loads(json.dumps(saved)))
            recipe.text = {name: _rules(rules) for name, rules in saved.get("text", {}).items()}
            recipe.split = ReadOptions(split=recipe.split).split
            recipe.designs, recipe.given = dict(recipe.designs), list(recipe.given)
            _expect(str, *recipe.columns.values(), *recipe.ranges.values(), *recipe.given)
            _expect(str, "" if recipe.id_column is None else recipe.id_column)
        return recipe


def _rules(saved: Mapping[str, Any]) -> TextRules:
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
    }
    rules = TextRules(**values)
    for setting in fields(rules):
        _expect(type(setting.default), getattr(rules, setting.name))
    _expect(str, *rules.stop_words, *rules.phrases)
    return rules


def _expect(kind: type, *values: Any) -> None:
    if not all(isinstance(value, kind) for value in values):
        raise TypeError(f"expected a value of type {kind.__name__}")
