"""The limits on a script and its sizes, set well above real use. docs/language.md lists them."""

SCRIPT_LENGTH = 100_000
NAME_LENGTH = 40
VARIABLES = 64
EDGES = 128
INDICES = 4
ROW_INDICES = 8
LAG = 8
NESTING = 100
LOCALS = 64
TERMS = 1_000
INTEGER = 2**31 - 1
SIZE = 1_000_000_000
SMALLEST_SETTING = 1e-30
LARGEST_SETTING = 1e30
LOGIT_SETTINGS = (1e-3, 1e6)
"""Logits are held in single precision."""
MISTAKES = 100
