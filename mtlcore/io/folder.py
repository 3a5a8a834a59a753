"""Writing a run's files to a folder: all or none, and without losing any file of the user's."""

import hashlib
import shutil
import signal
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import msgspec

from mtlcore.base.errors import DataError, quote_names

Files = Mapping[str, Callable[[], bytes]]

# For each command, the SHA-256 of every file that its last run wrote here.
RECORD = ".written-by-mtlcore.json"
_Record = dict[str, dict[str, str]]
_UNFINISHED = ".mtlcore-unfinished"


@dataclass(frozen=True)
class OutputFolder:
    """Where a command writes. `inputs` are the SHA-256s of the files that it reads."""

    path: Path
    command: str
    inputs: Collection[str | None] = ()
    overwrite: bool = False

    def check(self, names: Collection[str]) -> None:
        """Refuse the folder if these files cannot be written to it."""
        with self._explaining_errors():
            TemporaryFile(dir=self._nearest()).close()
            record = self._record()
            in_the_way = self._existing(names)
            affected = self._existing({*names, *record.get(self.command, ())})
            for path in affected:
                if path.is_dir() or (any(self.inputs) and sha256_of(path) in self.inputs):
                    what = "a folder" if path.is_dir() else "an input of this run"
                    raise DataError(
                        f"{str(path)!r} is {what}, and would be lost. Choose another folder."
                    )
            for path in in_the_way:
                if (writer := self._writer_of(path.name, record)) != self.command:
                    raise DataError(
                        f"{str(self.path)!r} holds the results of `mtlcore {writer}`, whose "
                        f"{path.name!r} would be replaced. Choose another folder."
                    )
        if affected and not self.overwrite:
            held = quote_names((path.name for path in affected), most=3)
            raise DataError(
                f"{str(self.path)!r} already holds {held}. Choose another folder, or replace them "
                "with --overwrite or, in Python, overwrite=True. Any that you wrote or changed "
                "yourself are then moved to a subfolder."
            )

    def write(self, files: Files) -> list[Path]:
        """Build every file, and put them in place only when all are complete."""
        self.check(files)
        with self._explaining_errors(), ExitStack() as stack:
            built, digests = dict[str, IO[bytes]](), dict[str, str]()
            for name, build in files.items():
                # It has no name on the disk, so it vanishes however the process ends.
                built[name] = stack.enter_context(TemporaryFile(dir=self._nearest()))
                built[name].write(content := build())
                digests[name] = hashlib.sha256(content).hexdigest()
            self.check(files)  # Building can take minutes, in which another run may have ended.
            with _uninterrupted():
                for note in self._put_in_place(built, digests):
                    warnings.warn(note, stacklevel=3)
        return [self.path / name for name in files]

    def _put_in_place(self, built: dict[str, IO[bytes]], digests: dict[str, str]) -> list[str]:
        record, unfinished = self._record(), self.path / _UNFINISHED
        shutil.rmtree(unfinished, ignore_errors=True)  # A run was killed just here.
        unfinished.mkdir(parents=True)
        try:
            (unfinished / RECORD).write_bytes(msgspec.json.encode(record | {self.command: digests}))
            for name, file in built.items():
                with file, (unfinished / name).open("wb") as copy:
                    file.seek(0)
                    shutil.copyfileobj(file, copy)
            notes = self._make_room(built, record.get(self.command, {}))
            for name in (*built, RECORD):
                (unfinished / name).replace(self.path / name)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
        return notes

    def _make_room(self, names: Collection[str], earlier: Mapping[str, str]) -> list[str]:
        """Remove what is just as the earlier run wrote it. All else is the user's, and is kept."""
        in_the_way, outdated, notes = list[Path](), list[str](), []
        for path in self._existing({*names, *earlier}):
            if path.name in earlier and sha256_of(path) == earlier[path.name]:
                path.unlink()
            elif path.name in names:
                in_the_way.append(path)
            else:
                outdated.append(path.name)
        if in_the_way:
            asides = (self.path / f"replaced-{number}" for number in count(1))
            (aside := next(each for each in asides if not each.exists())).mkdir()
            moved = [path.rename(aside / path.name).name for path in in_the_way]
            notes.append(
                f"These files may hold your own work, so they were moved to {str(aside)!r} to "
                f"make room: {quote_names(moved, most=len(moved))}."
            )
        if outdated:
            notes.append(
                "These files are from an earlier run, and were kept because they have been "
                f"changed since: {quote_names(outdated, most=len(outdated))}."
            )
        return notes

    def _record(self) -> _Record:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode((self.path / RECORD).read_bytes(), type=_Record)
        return {}

    def _writer_of(self, name: str, record: _Record) -> str:
        """The command whose results a file belongs to; this one, if nothing shows another."""
        # The Export page's zip file unpacks to a fit's folder that has no record.
        is_fit = all((self.path / each).is_file() for each in ("model.mtl", "study.json"))
        unrecorded = "fit" if is_fit and self.command == "predict" else self.command
        return next((command for command in record if name in record[command]), unrecorded)

    def _existing(self, names: Iterable[str]) -> list[Path]:
        # A name with a slash, as an edited record might have, would lead out of the folder.
        paths = (self.path / name for name in sorted(names) if Path(name).name == name)
        return [path for path in paths if path.exists()]

    def _nearest(self) -> Path:
        return next(each for each in (self.path, *self.path.resolve().parents) if each.exists())

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot write to {str(self.path)!r}: {error.strerror}. Choose another folder."
            ) from error


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Let Ctrl+C and SIGTERM wait, so that a folder never holds half of a run."""
    received = list[int]()
    is_main = threading.current_thread() is threading.main_thread()  # No other may set handlers.
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)


def sha256_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
