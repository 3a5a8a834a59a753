"""Progress, warnings and errors on a terminal."""

import codecs
import io
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click
from tqdm import tqdm

from mtlcore.base.errors import BUG_NOTE, DataError

_PLAIN = {"−": "-", "±": "+/-", "★": "*", "²": "2", "×": "x", "τ": "tau", "λ": "lambda", "η": "eta"}
_PLAIN |= {"ρ": "rho", "α": "alpha", "σ": "sigma", "Φ": "Phi", "→": "->"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    signs = error.object[error.start : error.end]
    return "".join(_PLAIN.get(sign, ascii(sign)[1:-1]) for sign in signs), error.end


def tolerate_narrow_consoles() -> None:
    """Spell out the signs that a console's code page, such as cp1252, lacks."""
    codecs.register_error("mtlcore", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="mtlcore")


def printable(text: object) -> str:
    """One line, with no control character for a terminal to act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


class Console:
    """Calling it reports progress: a bar on a terminal, and elsewhere a line for each stage."""

    def __init__(self) -> None:
        self.bar = tqdm(total=1, disable=None, leave=False, bar_format="{l_bar}{bar}| {elapsed}")
        self.warned: set[str] = set()
        self._stages: set[str] = set()

    def __call__(self, stage: str, done: float) -> None:
        if not self.bar.disable:
            self.bar.set_description(stage, refresh=False)
            self.bar.update(min(done, 1) - self.bar.n)
        elif (name := stage.partition(":")[0]) not in self._stages:
            click.echo(f"{name}...", err=True)
            self._stages.add(name)

    def warn(self, message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in self.warned:
            self.warned.add(str(message))
            self.bar.clear()
            click.echo(f"Warning: {printable(message)}", err=True)


@contextmanager
def console() -> Iterator[Console]:
    """Show progress, and turn warnings and users' errors into single lines.

    Any other error is a bug, and keeps its traceback.
    """
    terminal = Console()
    # As an exception, SIGTERM also ends the workers and removes their copies of the data.
    on_sigterm = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with warnings.catch_warnings():
        warnings.showwarning = terminal.warn
        try:
            yield terminal
        except DataError as error:
            raise click.ClickException(printable(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Use fewer rows, features or tasks."
            ) from error
        except (click.ClickException, BrokenPipeError):
            raise
        except Exception as error:
            error.add_note(BUG_NOTE)
            raise
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
            terminal.bar.close()
