import hashlib
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mtlcore.base.errors import DataError
from mtlcore.data.samples import PUBLIC, is_local, read_public

CONTENT = b"x,y\n" + b"1.5,2\n" * 30_000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        status, length, body = self.server.answer
        self.send_response(status)
        if length is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = 0, (200, len(CONTENT), CONTENT)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        entry = replace(
            PUBLIC["wq"],
            url=f"http://127.0.0.1:{server.server_port}/toy.csv",
            sha256=hashlib.sha256(CONTENT).hexdigest(),
            n_columns=2,
            n_targets=1,
        )
        monkeypatch.setitem(PUBLIC, "toy", entry)
        monkeypatch.setenv("MTLCORE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("MTLCORE_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_one_download_with_progress(server):
    shares = []
    assert not is_local("toy")
    assert read_public("toy", lambda _, share: shares.append(share)).hints.targets == ("y",)
    assert shares == sorted(shares) and 0 < shares[0] < shares[-1] == 1
    assert is_local("toy") and len(read_public("toy").table) == 30_000
    assert server.requests == 1


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux names the cache by a variable.")
def test_by_default_a_download_goes_to_the_users_cache(server, monkeypatch, tmp_path):
    monkeypatch.delenv("MTLCORE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    read_public("toy")
    assert (tmp_path / "mtlcore" / "toy.csv").read_bytes() == CONTENT


def test_the_terminal_gets_a_bar(server, capsys):
    read_public("toy")
    assert "100%" in capsys.readouterr().err


def test_a_local_copy_comes_first(server, tmp_path):
    (tmp_path / "toy.csv").write_text("x,y\n1,2\n")
    assert "differs from the published" in read_public("toy").notes[0]
    assert server.requests == 0


@pytest.mark.parametrize(
    "answer", [(200, len(CONTENT), CONTENT[:1000]), (200, None, CONTENT[:1000]), (404, 0, b"")]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, answer):
    good, server.answer = server.answer, answer
    with pytest.raises(DataError, match=r"toy\.csv.*put it in .*cache.*MTLCORE_DATA"):
        read_public("toy", lambda *_: None)
    assert not list((tmp_path / "cache").iterdir())
    server.answer = good
    assert len(read_public("toy", lambda *_: None).table) == 30_000


def test_an_unknown_name_lists_the_known():
    with pytest.raises(DataError, match="'enb', 'rf1'"):
        read_public("nothing")
