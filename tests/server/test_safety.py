import re
import shutil
import socket
import ssl
import subprocess

import pytest

# This reaches 127.0.0.1 and nothing else, but is not a spelling that pipectl takes for loopback.
NOT_KNOWN_AS_LOOPBACK = "127.1"


def test_every_route_needs_the_token(gated, serve):
    daemon = serve("pipeline.toml")
    paths = daemon.http.get("/openapi.json").json()["paths"]
    routes = [(method, path, about) for path in paths for method, about in paths[path].items()]
    assert len(routes) >= 12 and all(about["security"] for _, _, about in routes)
    del daemon.http.headers["Authorization"]
    for method, path, _ in [*routes, ("get", "/api/openapi.json", None), ("get", "/docs", None)]:
        url = daemon.url + re.sub(r"{\w+}", "gated", path)
        for header in (None, b"Bearer", b"Bearer \xe9", f"Bearer {daemon.token[:-1]}", f"Basic {daemon.token}"):
            headers = {"Authorization": header} if header else {}
            assert daemon.http.request(method, url, headers=headers, params={"token": daemon.token}).status_code == 401
    page = daemon.http.get(daemon.url)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"] and "gated" not in page.text
    assert daemon.token not in daemon.log.read_text()


def test_other_sites_and_large_requests_are_refused(gated, serve):
    daemon = serve("pipeline.toml")
    for headers in ({"Origin": "http://127.0.0.1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        answer = daemon.http.post("/pipelines/gated/runs", headers=headers)
        assert answer.status_code == 403 and "Access-Control-Allow-Origin" not in answer.headers
    assert daemon.http.get("/pipelines", headers={"Origin": daemon.url}).status_code == 200
    daemon.post("gated/runs", 413, params={"word": "x" * 66_000})
    assert daemon.http.post("/pipelines/gated/runs", content=iter([b" " * 33_000] * 2)).status_code == 413
    assert daemon.get("gated/runs") == []


def test_a_token_that_is_made_is_private_lasting_and_found_by_submit(gated, serve, home, holders):
    daemon, file = serve("pipeline.toml", env={"PIPECTL_TOKEN": ""}), home / "server/token"
    token = file.read_text().strip()
    assert daemon.url.startswith("http://127.0.0.1:") and len(token) > 40 and file.stat().st_mode & 0o077 == 0
    daemon.get("", 401)
    daemon.kill()
    daemon = serve("pipeline.toml", env={"PIPECTL_TOKEN": ""})
    gated.write("open", "")
    assert gated.cli("submit", "gated", "--server", daemon.url, env={"PIPECTL_TOKEN": ""}).stdout == "plain\n"
    assert holders(token) == [file]


def test_plain_http_beyond_loopback_must_be_asked_for(gated, serve):
    beyond = ["pipeline.toml", "--host", NOT_KNOWN_AS_LOOPBACK]
    assert "--allow-plain-http" in gated.cli("serve", *beyond, "--port", "0", status=2).stderr
    short = gated.cli("serve", *beyond, "--port", "0", "--allow-plain-http", env={"PIPECTL_TOKEN": "abc"}, status=2)
    assert "too short" in short.stderr
    submit = ["submit", "gated", "--no-wait", "--server", serve(*beyond, "--allow-plain-http").url]
    assert "--allow-plain-http" in gated.cli(*submit, status=2).stderr
    gated.cli(*submit, "--allow-plain-http", env={"no_proxy": "*", "NO_PROXY": "*"})


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls(gated, serve):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1 -keyout k -out c"
    subprocess.run(make.split(), cwd=gated.root, check=True, capture_output=True)
    assert "cannot use k for TLS" in gated.cli("serve", "--port", "0", "--tls-cert", "k", status=2).stderr
    trust = ssl.create_default_context(cafile=gated.root / "c")
    daemon = serve("pipeline.toml", "--tls-cert", "c", "--tls-key", "k", verify=trust)
    gated.write("open", "")
    assert "--tls-ca" in gated.cli("submit", "gated", "--server", daemon.url, status=2).stderr
    assert gated.cli("submit", "gated", "--server", daemon.url, "--tls-ca", "c").stdout == "plain\n"
    assert len(daemon.get("gated/runs")) == 1


def test_what_keeps_the_daemon_from_starting_is_explained(gated, serve, home):
    def complaint(*args, port=0):
        return gated.cli("serve", *args, "--port", str(port), status=2).stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in complaint(port=taken.getsockname()[1])
    gated.write("twin.toml", gated.read("pipeline.toml"))
    assert "both named `gated`" in complaint("pipeline.toml", "twin.toml")
    gated.write("bad.toml", 'stages.a.run = "true"\nschedules.s.cron = "61 * * * *"')
    assert "bad.toml:2" in complaint("bad.toml")
    shutil.rmtree(home / "server")
    (home / "server").mkdir()
    (home / "server/queue.db").write_text("rubbish " * 100)
    assert "move it away" in complaint()
