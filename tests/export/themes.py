"""A small corpus with two plain topics."""

import random

THEMES = [["cat", "dog", "horse", "sheep", "goat"], ["iron", "copper", "zinc", "nickel", "cobalt"]]


def documents(count=40, length=12):
    draw = random.Random(0)
    return [draw.choices(THEMES[row % 2], k=length + row % 3) for row in range(count)]


def texts(count=40):
    return [" ".join(tokens) for tokens in documents(count)]
