"""Stored numbers and times as text. Child processes import this, so it needs no library."""

from datetime import time, timedelta

# Unicode reserves this code for a program's own use. It tells the stored number 1.234
# from the typed text "1.234", which may mean 1234.
EXACT = "\ufdd0"


def write_cell(value: object) -> str:
    """A stored value as text that can travel among typed cells."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{EXACT}{value}"
    if isinstance(value, timedelta):
        return EXACT + write_clock(round(1000 * round(value.total_seconds(), 3)), 3)
    if isinstance(value, time):
        return f"{EXACT}{value.replace(tzinfo=None)}"
    return str(value)


def write_clock(ticks: int, decimals: int, hour_digits: int = 1) -> str:
    """As in 156:30:00, with the hours counted past a day. A second has 10**decimals ticks."""
    seconds, fraction = divmod(abs(ticks), 10**decimals)
    hours = "-" * (ticks < 0) + str(seconds // 3600).zfill(hour_digits)
    clock = f"{hours}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{str(fraction).zfill(decimals)}" if fraction else clock
