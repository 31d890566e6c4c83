"""The web tools, against servers of our own on loopback. No name is ever really looked up."""

import asyncio
import gzip
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import zlib
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from agentscratch import Agent, Client, Limits, ToolCall, ToolError
from agentscratch.coder.web import _addresses, web_tools
from agentscratch.coder.web._addresses import is_public
from agentscratch.coder.web._http import host_and_port, parse_url
from agentscratch.course.web_site import Site
from agentscratch.sim import call
from agentscratch.tools import Toolbox


@pytest.fixture(autouse=True)
def names(monkeypatch):
    "A resolver that knows numbers, and the names in `known`."
    real, table = socket.getaddrinfo, SimpleNamespace(known={}, asked=[])

    def look_up(host, port, family=0, type=0, proto=0, flags=0):
        table.asked.append(host)
        numbers = table.known.get(host, [host])
        return [
            a for n in numbers for a in real(n, port, family, type, proto, socket.AI_NUMERICHOST)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return table


@pytest.fixture
def site():
    with closing(Site()) as running:
        yield running


def no_search(query, max_results):
    return []


def fetcher(allow_private=True, **options):
    return web_tools(search=no_search, allow_private=allow_private, **options)[1]


PRIVATE = """0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 172.31.255.255 192.168.0.1 169.254.1.1
100.64.0.1 192.0.0.100 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1
fe80::1%eth0 fc00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 64:ff9b::a00:1
64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1""".split()  # noqa: SIM905
PUBLIC = ["93.184.216.34", "172.32.0.1", "2606:2800::1", "::ffff:5db8:d822", "64:ff9b::5db8:d822"]


def test_the_address_rule():
    assert [address for address in PRIVATE + PUBLIC if is_public(address)] == PUBLIC


def test_one_private_address_among_public_ones_is_enough(monkeypatch):
    monkeypatch.setattr(_addresses, "resolve", lambda host: [PUBLIC[0], "127.0.0.1"])
    with pytest.raises(ToolError, match="not a public"):
        _addresses.allowed_addresses("mixed.test", 80, False)
    monkeypatch.setattr(_addresses, "resolve", lambda host: PUBLIC)
    assert _addresses.allowed_addresses("open.test", 80, False) == PUBLIC


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "2130706433", "[::ffff:7f00:1]", "a.test"])
def test_no_spelling_of_loopback_is_fetched_by_default(site, names, host):
    names.known["a.test"] = ["127.0.0.1"]
    with pytest.raises(ToolError, match="not a public"):
        web_tools(search=no_search)[1](site.add("/").replace("127.0.0.1", host))
    assert site.requests == []


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_every_redirect_is_checked(site, status):
    with closing(Site()) as inner:
        site.add("/b", status=status, location=inner.add("/", "Inside."))
        url = site.add("/a", status=status, location="b")
        with pytest.raises(ToolError, match="not a public"):
            fetcher([site.host])(url)
        assert inner.requests == [] and len(site.requests) == 2
        said = fetcher([site.host, inner.host])(url)
        assert said == f"[Redirected to http://{inner.host}/]\nInside."


def test_bad_redirects(site, tmp_path):
    with pytest.raises(ToolError, match="10 redirects"):
        fetcher()(site.add("/", status=302, location="/"))
    with pytest.raises(ToolError, match="not a whole URL"):
        fetcher()(site.add("/", status=302, location=tmp_path.as_uri()))


def test_the_name_is_looked_up_once_and_no_proxy_is_used(site, names, monkeypatch):
    names.known["docs.test"] = ["127.0.0.1"]
    url = site.add("/a?b=c", "Hello").replace("127.0.0.1", "docs.test")
    with closing(Site()) as proxy:
        monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
        assert fetcher(["Docs.test"])(url + "#part") == "Hello"
    assert names.asked.count("docs.test") == 1
    assert site.requests[0][1]["Host"] == site.host.replace("127.0.0.1", "docs.test")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_certificate_must_match_the_name_not_the_address(site, names, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=docs.test"
    argv = [*make.split(), "-addext", "subjectAltName=DNS:docs.test"]
    subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    accept = site.get_request
    site.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)
    names.known = dict.fromkeys(["docs.test", "other.test"], ["127.0.0.1"])
    url = site.add("/", "Hello").replace("http://127.0.0.1", "https://docs.test")
    with pytest.raises(ToolError, match="certificate"):
        fetcher()(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    assert fetcher()(url) == "Hello"
    with pytest.raises(ToolError, match="certificate"):
        fetcher()(url.replace("docs", "other"))


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("", "whole URL"),
        ("a.test/page", "whole URL"),
        ("ftp://a.test/", "whole URL"),
        ("http://", "whole URL"),
        ("http://a.test:99999/", "whole URL"),
        ("http://a.test/\0", "whole URL"),
        ("http://[", "whole URL|Cannot find"),
        ("http://me:secret@a.test/", "password"),
        ("http://a.test/", "Cannot find"),
        ("http://a..test/", "Cannot find|whole URL"),
    ],
)
def test_bad_urls(url, complaint):
    with pytest.raises(ToolError, match=complaint):
        fetcher(False)(url)


def test_html_becomes_markdown(site):
    html = """<title>T</title><base href="/docs/"><style>p{}</style><script>x()</script>
    <h2>a_b &amp; c</h2><pre>if x:\n    y *= 2</pre><a href="next">Next</a><a href="http://[">Bad</a>
    <img alt="Plot" src="data:image/png;base64,AAAA"><table><tr><th>k</th></tr><tr><td>v</table>"""
    said = fetcher()(site.add("/", html))
    wanted = ["## a_b & c", "if x:\n    y *= 2", f"[Next](http://{site.host}/docs/next)", "| v |"]
    assert all(part in said for part in wanted), said
    assert not any(part in said for part in ("x()", "p{}", "AAAA"))
    assert fetcher()(site.add("/", "<div>" * 2000 + "Deep")) == "Deep"
    assert "JavaScript" in fetcher()(site.add("/", "<script>render()</script>"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("“é”".encode("cp1252"), "text/html; charset=iso-8859-1", "“é”"),
        ("é".encode("cp1252"), "text/html", "é"),
        ("é".encode(), "text/html; charset=nonsense", "é"),
        ("é".encode(), "text/html; charset=hex", "é"),
        ("é".encode("utf-8-sig"), "text/html; charset=latin1", "é"),
        ("é".encode("utf-16"), "text/plain", "é"),
        ("да".encode("koi8-r"), 'Text/HTML; Charset="KOI8-R"', "да"),
        ('<meta charset="shift_jis">日本①'.encode("cp932"), "text/html", "日本①"),
        ('<meta charset="latin1">é'.encode(), "text/html; charset=utf-8", "é"),
        ('<meta charset="latin1">é'.encode(), "text/plain", '<meta charset="latin1">é'),
        (b'{"a": "<b>"}', "application/json", '{"a": "<b>"}'),
        (b"<ul><li>a<li>b</ul>", "text/html", "- a\n- b"),
        (b"notes.txt", "text/html", "notes.txt"),
        (b'<?xml version="1.0" encoding="latin1"?><p>\xe9</p>', "application/xhtml+xml", "é"),
        (b"x = 1", "application/octet-stream", "x = 1"),
        (b"<!DOCTYPE html><h1>A</h1>", "", "# A"),
    ],
)
def test_character_sets_and_types(site, body, content_type, text):
    assert fetcher()(site.add("/", body, content_type=content_type)) == text


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ({"body": b"%PDF-1.7", "content_type": "application/pdf"}, "application/pdf, not text"),
        ({"body": b"GIF89a", "content_type": "image/gif"}, "image/gif"),
        ({"body": b"PK\3\4\0\0", "content_type": ""}, "binary data"),
        ({"body": "<p>Slow down.</p>", "status": 429}, "HTTP 429.*Slow down"),
        ({"body": b"\0", "status": 500}, "HTTP 500"),
        ({"body": "half", "content_length": "100"}, "failed"),
        ({"body": b"\xff" * 9, "content_encoding": "gzip"}, "damaged"),
        ({"body": gzip.compress(b"ab" * 99)[:-12], "content_encoding": "gzip"}, "damaged"),
        ({"body": "a", "content_encoding": "br"}, "compressed as 'br'"),
    ],
)
def test_what_cannot_be_read_is_an_error_that_says_why(site, page, complaint):
    with pytest.raises(ToolError, match=complaint):
        fetcher()(site.add("/", **page))


def test_following_the_offsets_gives_the_whole_page(site):
    text = "é".join(map(str, range(100)))
    url, got, offset = site.add("/", text, content_type="text/plain"), "", 0
    while offset is not None:
        part, _, note = fetcher(max_chars=70)(url, offset=offset).partition("\n")
        got, offset = got + part, int(re.search(r"offset=(\d+)", note)[1]) if note else None
    assert got == text
    with pytest.raises(ToolError, match="past the end"):
        fetcher()(url, offset=len(text))


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("", bytes),
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:7]) + gzip.compress(data[7:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ],
)
def test_the_size_limit_counts_unpacked_bytes(site, encoding, pack):
    def fetch(size):
        url = site.add("/", pack(b"a" * size), content_encoding=encoding, content_type="text/plain")
        return fetcher(max_bytes=5000)(url)

    assert fetch(5000) == "a" * 5000
    for size in (5001, 2_000_000):
        assert fetch(size).startswith("a" * 5000 + "\n[Only the start")


def test_the_timeout_covers_dripping_headers_and_closes_the_connection():
    hung_up = threading.Event()

    def drip():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while not hung_up.wait(0.05):
                connection.sendall(b"a")
        hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(ToolError, match="Gave up after 2 s"):
            fetcher()(f"http://127.0.0.1:{listener.getsockname()[1]}/", timeout=2)
        assert hung_up.wait(30)


def test_in_an_agent(simulator, site):
    slow, quick = site.add("/slow", "a" * 1000, pause=0.1), site.add("/", "Hello")
    calls = [call("web_fetch", url=quick), call("web_fetch", url=slow, timeout=0.3)]
    simulator.script("both", calls, "{result}")
    simulator.script("slow", call("web_fetch", url=slow), "{result}")
    agent = Agent(Client(base_url=simulator.url, api_key="k"), tools=[fetcher()])
    for result in (agent.run("both"), asyncio.run(agent.arun("both"))):
        assert result.text.startswith("Hello\nGave up after 0.3 s")
    agent.limits = Limits(tool_seconds=0.3)
    assert "timed out" in agent.run("slow").text


def searched(search, **arguments):
    return Toolbox(web_tools(search=search)).run(ToolCall("id", "web_search", arguments))


def test_search_results_are_capped_and_say_so():
    def endless(query, max_results):
        while True:
            yield {"title": f"About\n{query}", "url": "https://a.test/", "snippet": "word " * 999}

    said = searched(endless, query="lamps", max_results=2).content
    assert said.count("About lamps") == said.count("fetch the page") == 2 and len(said) < 1100
    assert "Raise max_results" in said and "No results" in searched(no_search, query="a").content
    for arguments in ({"query": " "}, {"query": "a", "max_results": 0}):
        assert searched(no_search, **arguments).content.startswith("Invalid arguments")


def test_the_default_search_tells_a_block_from_no_results(monkeypatch):
    "The real ddgs, with its one way to the network replaced."
    from ddgs.exceptions import DDGSException
    from ddgs.http_client import HttpClient

    def search(status, query="lamps", **by_host):
        def request(self, method, url, **options):
            answer = next((a for host, a in by_host.items() if host in url), status)
            if isinstance(answer, Exception):
                raise answer
            empty = '["lamps", [], [], []]' if "wikipedia" in url else "<html></html>"
            empty = "{}" if "grokipedia" in url else empty
            code, text = (200, answer) if isinstance(answer, str) else (answer, empty)
            return SimpleNamespace(status_code=code, text=text, content=text.encode())

        monkeypatch.setattr(HttpClient, "request", request)
        return searched(None, query=query)

    blocked = search(429, duckduckgo=202, wikipedia=200)
    assert blocked.is_error and re.match(
        r"The search was blocked: .*HTTP 202, 429", blocked.content
    )
    assert search(200, duckduckgo=202).content == "No results. Try other words."
    for page in ("<h1>Solve this CAPTCHA</h1>", '<form action="/anomaly.js">'):
        blocked = search(page, wikipedia=200, grokipedia=200, duckduckgo=202)
        assert blocked.is_error and "blocked: " in blocked.content
        assert "(HTTP 202, a bot check)" in blocked.content
    assert search(200, duckduckgo="<h1>CAPTCHA</h1>").content == "No results. Try other words."
    echoed = search("<p>Nothing for captcha</p>", "Captcha", wikipedia=200, grokipedia=200)
    assert echoed.content == "No results. Try other words."
    hit = '<div class="body"><h2>Lamps</h2><a href="https://a.test/">Bright.</a></div>'
    assert search(403, duckduckgo=hit).content == "1. Lamps\n   https://a.test/\n   Bright."
    assert search(DDGSException("No route")).content.startswith("The search failed: No route")
    monkeypatch.setitem(sys.modules, "ddgs", None)
    assert "pip install" in searched(None, query="lamps").content


@pytest.mark.parametrize(
    "options",
    [
        {"allow_private": "false"},
        {"allow_private": ["http://localhost"]},
        {"search": "bing"},
        {"max_bytes": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        web_tools(**options)


def test_a_relative_url_keeps_its_host_in_ascii_and_its_port():
    url = parse_url("../b", parse_url("https://Bücher.example/a/"))
    assert host_and_port(url) == ("xn--bcher-kva.example", 443)
