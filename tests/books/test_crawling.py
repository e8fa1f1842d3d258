import gzip
import sqlite3
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tridic.books import crawl_site, import_books
from tridic.books.crawl.links import Scope
from tridic.books.sources.site import Site
from tridic.errors import InputError

pytest.importorskip("scrapy")

HTML = {"Content-Type": "text/html; charset=windows-1250"}


class Shop(ThreadingHTTPServer):
    """Serves `pages`: each is an answer, a list of answers to give in turn, or a function that returns one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.asked, self.times, self.agents = {}, [], [], set()
        self.otherwise = lambda path: (404, {}, b"")

    def handle_error(self, request, address):
        """A killed crawler hangs up in the middle of an answer."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        shop = self.server
        shop.asked.append(self.path)
        shop.times.append(time.monotonic())
        shop.agents.add(self.headers["User-Agent"])
        answer = shop.pages.get(self.path, shop.otherwise)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        status, headers, body = answer(self.path) if callable(answer) else answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def serve():
    with Shop() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


shop = pytest.fixture(serve, name="shop")
other_site = pytest.fixture(serve, name="other_site")


@pytest.fixture
def site(tmp_path, shop, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def write(rules="books = '/kniha/'"):
        (tmp_path / "site.toml").write_text(f"start = '{shop.url}/'\ndelay = 0\n{rules}")
        return tmp_path / "site.toml"

    return write


def book(title):
    return 200, HTML, f"<html><h1>{title}</h1><p>ISBN: 80-200-0358-4</p><i>Fraus</i></html>".encode("cp1250")


def listing(*links):
    return 200, HTML, ("<html>" + "".join(f'<a href="{link}">.</a>' for link in links)).encode()


def moved(url):
    return 301, {"Location": url}, b""


def titles(folder):
    return sorted(import_books(folder)["title"])


def test_an_awkward_shop_is_crawled_once_politely_and_no_further(cli, tmp_path, shop, other_site, site):
    def sitemap(root, entry, *urls):
        entries = "".join(f"<{entry}><loc> {url} </loc></{entry}>" for url in urls)
        return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'.encode()

    away = f"{other_site.url}/kniha/1"
    on_first_page = ["/kniha/1#recenze", "/kniha/1?utm_source=x", "/kniha/stara", "/kniha/pryc", "/kniha/dokola"]
    shop.pages = {
        "/robots.txt": (200, {}, b"User-agent: *\nDisallow: /kniha/tajna\nCrawl-delay: 0.02\n"),
        "/": listing("/ucebnice", "/kosik?id=1", away, "mailto:a@shop.example", "/nekonecno?strana=1"),
        "/ucebnice": listing(*on_first_page, "/kniha/vyprodana", "/ucebnice?strana=2"),
        "/ucebnice?strana=2": listing(
            "/ucebnice", *(f"/kniha/{name}" for name in ["429", "500", "rozbita", "tajna", "404"])
        ),
        "/kniha/1": book("Příliš žluťoučký kůň"),
        "/kniha/stara": moved("/kniha/nova"),
        "/kniha/nova": book("Nová"),
        "/kniha/pryc": moved(away),
        "/kniha/dokola": moved("/kniha/dokola"),
        "/kniha/vyprodana": moved("/"),
        "/kniha/429": [(429, {"Retry-After": 1}, b""), book("Trpělivá")],
        "/kniha/500": [(500, {}, b""), book("Napodruhé")],
        "/kniha/rozbita": (500, {}, b""),
        "/kniha/mapa": book("Z mapy"),
        "/sitemap.xml": (200, {}, sitemap("sitemapindex", "sitemap", f"{shop.url}/knihy.xml.gz", away)),
        "/knihy.xml.gz": (200, {}, gzip.compress(sitemap("urlset", "url", f"{shop.url}/kniha/mapa", away))),
    }
    shop.otherwise = lambda path: (
        listing("/kniha/1", f"/nekonecno?strana={int(path.split('=')[1]) + 1}") if "strana" in path else (404, {}, b"")
    )
    rules = site(
        f"books = '/kniha/'\nsitemaps = '{shop.url}/sitemap.xml'\ncontact = 'a@shop.example'\nfields.publisher = 'i'"
    )
    finished = cli("books", "crawl", rules, "-o", tmp_path / "pages")

    assert finished.code == 0
    assert "/kniha/rozbita: HTTP 500" in finished.err
    assert titles(tmp_path / "pages") == ["Napodruhé", "Nová", "Příliš žluťoučký kůň", "Trpělivá", "Z mapy"]
    assert (f"{shop.url}/kniha/nova", "Fraus") in import_books(tmp_path / "pages")["url", "publisher"].rows()
    assert other_site.asked == []
    assert not [path for path in shop.asked if "tajna" in path or "kosik" in path or "utm" in path]
    assert shop.asked.count("/kniha/1") == shop.asked.count("/ucebnice") == 1
    assert sum("nekonecno" in path for path in shop.asked) < 10
    gaps = [later - earlier for earlier, later in zip(shop.times, shop.times[1:], strict=False)]
    assert min(gaps) >= 0.02
    assert gaps[shop.asked.index("/kniha/429")] >= 1
    assert all(agent.startswith("tridic/") and "a@shop.example" in agent for agent in shop.agents)


def test_a_killed_crawl_goes_on_and_a_refresh_finds_new_books(tmp_path, shop, site):
    reached, release = threading.Event(), threading.Event()

    def slow(path):
        reached.set()
        release.wait(60)
        return book("B")

    shop.pages = {"/": listing("/kniha/a", "/kniha/b", "/kniha/c"), "/kniha/a": book("A"), "/kniha/b": slow}
    shop.pages["/kniha/c"] = (503, {}, b"")
    rules, folder = site(), tmp_path / "pages"
    with subprocess.Popen([sys.executable, "-m", "tridic", "books", "crawl", rules, "-o", folder]) as first:
        assert reached.wait(60)
        first.kill()
    release.set()
    assert crawl_site(rules, folder).failed == 1
    assert titles(folder) == ["A", "B"]

    shop.pages |= {"/": listing("/kniha/a", "/kniha/c", "/kniha/d"), "/kniha/c": book("C"), "/kniha/d": book("D")}
    next(folder.glob("kniha-b-*")).unlink()
    assert crawl_site(rules, folder, refresh=True).saved == len(titles(folder)) == 4
    assert (shop.asked.count("/kniha/a"), shop.asked.count("/")) == (1, 2)


def test_without_a_pattern_books_are_told_by_their_content(tmp_path, shop, site):
    shop.pages = {"/": listing("/o-nas", "/a", "/b"), "/o-nas": listing("/"), "/a": book("A"), "/b": book("B")}
    crawl = crawl_site(site(""), tmp_path / "pages", max_pages=3)
    assert (crawl.fetched, crawl.saved, crawl.waiting, titles(tmp_path / "pages")) == (3, 1, 1, ["A"])


def test_nothing_is_fetched_while_robots_txt_cannot_be_read(cli, tmp_path, shop, site):
    shop.pages = {"/robots.txt": (503, {}, b""), "/": listing("/kniha/a")}
    finished = cli("books", "crawl", site(), "-o", tmp_path / "pages")
    assert (finished.code, set(shop.asked)) == (5, {"/robots.txt"})
    assert "robots.txt (HTTP 503)" in finished.err


def test_a_crawl_of_a_newer_format_is_refused(tmp_path, site):
    database = sqlite3.connect(tmp_path / ".crawl.sqlite")
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(InputError, match="newer tridic"):
        crawl_site(site(), tmp_path)


def test_a_sitemap_larger_than_the_parser_takes_at_once():
    entry = "<url><loc>http://127.0.0.1/kniha/{}</loc><caption>" + "x" * 6000 + "</caption></url>"
    body = f"<urlset>{''.join(map(entry.format, range(2000)))}</urlset>".encode()
    scope = Scope(Site(sitemaps=["http://127.0.0.1/sitemap.xml"], books=["/kniha/"]))
    assert len(scope.sitemap_pages("http://127.0.0.1/sitemap.xml", body)) == 2000
