import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from streamtemp import datasets
from streamtemp.errors import InputError

LOG = b"1 2 3\n"


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "tiny.txt").write_bytes(LOG)
    return folder


@pytest.fixture
def fetch(site, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(
        datasets.DATASETS, "tiny", datasets.Dataset("tiny.txt", hashlib.sha256(LOG).hexdigest(), "")
    )
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield partial(
            datasets.fetch, cache=tmp_path / "cache", publisher=f"http://127.0.0.1:{server.server_port}"
        )
        server.shutdown()


def test_a_log_is_fetched_once(fetch, site):
    path = fetch("Tiny")
    (site / "tiny.txt").unlink()
    assert (fetch("tiny"), path.read_bytes()) == (path, LOG)


def test_a_spoiled_copy_is_fetched_again(fetch):
    fetch("tiny").write_bytes(b"spoiled")
    assert fetch("tiny").read_bytes() == LOG


def test_a_download_with_another_checksum_is_not_kept(fetch, site, tmp_path):
    (site / "tiny.txt").write_bytes(b"other")
    with pytest.raises(InputError, match="checksum"):
        fetch("tiny")
    assert not list((tmp_path / "cache").iterdir())


def test_a_failed_download_and_an_unknown_name_say_what_to_do(fetch):
    with pytest.raises(InputError, match=r"404.*put a copy in"):
        fetch("collegemsg")
    with pytest.raises(InputError, match="collegemsg, email-eu, bitcoin-otc"):
        fetch("nothing")


@pytest.mark.parametrize("name", datasets.DATASETS)
def test_the_checksums_are_those_of_the_real_logs(fetch, site, data, name):
    file = datasets.DATASETS[name].file
    (site / file).write_bytes((data / file).read_bytes())
    assert fetch(name).stat().st_size == (data / file).stat().st_size
