import pytest

from streamtemp.errors import SettingsError
from streamtemp.service.endpoint import TOKEN_VARIABLE, Endpoint

TOKEN = "open-sesame-0123456789"


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


@pytest.mark.parametrize("listen", ["8080", ":8080", "localhost:8080", "127.0.0.1:8080"])
def test_the_host_is_loopback_unless_given(listen):
    assert Endpoint.parse(listen) == Endpoint("127.0.0.1", 8080)


@pytest.mark.parametrize("listen", ["", "127.0.0.1", "example.test:80", "70000", "::1:80", "http://[::1]:80"])
def test_anything_but_an_address_and_port_is_refused(listen):
    with pytest.raises(SettingsError, match="--listen takes"):
        Endpoint.parse(listen)


@pytest.mark.parametrize("listen", ["0.0.0.0:80", "[::]:80", "192.0.2.1:80"])
def test_an_address_beyond_loopback_needs_a_token(listen, monkeypatch):
    with pytest.raises(SettingsError, match="needs a token"):
        Endpoint.parse(listen)
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    assert Endpoint.parse(listen).token == TOKEN
    assert TOKEN not in repr(Endpoint.parse(listen))


def test_a_token_file_may_be_as_an_editor_saves_it(tmp_path):
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    assert Endpoint.parse("[::1]:80", tmp_path / "token") == Endpoint("::1", 80, TOKEN)


@pytest.mark.parametrize("token", ["", "hunter2", "two words that are long enough"])
def test_a_weak_token_is_refused_and_not_repeated(token, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with pytest.raises(SettingsError, match="at least 16") as refusal:
        Endpoint.parse("80")
    assert not token or token not in str(refusal.value)


def test_a_port_in_use_is_named():
    with Endpoint.parse("0").bind() as first:
        port = first.getsockname()[1]
        with pytest.raises(SettingsError, match=f"port {port} .* already in use"):
            Endpoint.parse(str(port)).bind()
