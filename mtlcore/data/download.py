"""Downloading a file once, with a checksum and progress."""

from collections.abc import Callable
from pathlib import Path

Progress = Callable[[str, float], None]
"""Takes what is being done, and the share of it that is done."""


class _Bar:
    """The part of a tqdm bar that Pooch uses, passed on to a callback."""

    def __init__(self, label: str, progress: Progress) -> None:
        self.label, self.progress = label, progress
        self.total = self.done = 0

    def update(self, n_bytes: int) -> None:
        self.done += n_bytes
        self.progress(self.label, min(self.done / self.total, 1.0) if self.total else 0.0)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.progress(self.label, 1.0)


def download(url: str, sha256: str, path: Path, progress: Progress | None) -> None:
    """Only a whole, checked file reaches `path`. Raises OSError, or ValueError at a wrong sum."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    bar = True if progress is None else _Bar(f"Downloading {path.name}", progress)
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=20)
    pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, downloader=downloader)
