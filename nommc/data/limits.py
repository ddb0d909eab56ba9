"""The most that the readers accept. Each is far above real use."""

from nommc.errors import DataError

FILE_BYTES = 8 << 30
DOCUMENTS = 50_000_000
TOKENS = 2**31 - 1
TOKEN_LENGTH = 10_000
ACCENTS = 500
NESTING = 16
FORMULA_LENGTH = 4_000
FORMULA_TERMS = 5_000
SPLINE_COLUMNS = 200
DESIGN_COLUMNS = 1_000_000
DESIGN_ENTRIES = 200_000_000


def at_most(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise DataError(f"too many {what}: {amount:,.0f}, and the limit is {limit:,}")
