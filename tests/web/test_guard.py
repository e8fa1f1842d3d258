import pytest

from tridic.errors import UsageError
from tridic.web.guard import Access
from tridic.web.limits import Limits
from tridic.web.serving_app import create_serving_app

ROWS = {"rows": [{"title": "Babička", "text": "apple"}]}
TOKEN = "a-long-test-token"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "127.0.0.1.other.example:8000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
    ],
)
def test_other_sites_can_neither_post_nor_read(books, headers):
    for answer in (books.post("/v1/predict", json=ROWS, headers=headers), books.get("/v1/model", headers=headers)):
        assert answer.status_code == 403 and "access-control-allow-origin" not in answer.headers


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_the_server_s_own_page_may_post(books, host):
    assert books.post("/v1/predict", json=ROWS, headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_link_from_another_site_opens_the_page_but_no_frame_holds_it(books):
    answer = books.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert answer.status_code == 200 and "frame-ancestors 'none'" in answer.headers["content-security-policy"]


@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"host": ""}, {"other_names": ("shop.example",)}, {"token": ""}]
)
def test_letting_others_in_needs_a_token(settings):
    with pytest.raises(UsageError, match="--token"):
        Access(**settings)


def test_beyond_loopback_addresses_are_answered_to_and_strange_names_are_not():
    access = Access("0.0.0.0", TOKEN, ("https://Shop.example:8443/",))
    assert [access.answers_to(name) for name in ("192.0.2.7", "shop.example", "other.example")] == [True, True, False]


def test_the_token_guards_all_data(serve, topics, tmp_path):
    client = serve(create_serving_app(topics, tmp_path / "db", access=Access(token=TOKEN)))
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods if path != "/healthz" else ():
            assert client.request(method, path).status_code == 401
    assert client.get("/v1/model", headers={"Authorization": f"Bearer {TOKEN}x"}).status_code == 401
    assert client.get("/v1/model", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/healthz").status_code == 200


def test_past_each_limit_the_answer_is_413(serve, topics, tmp_path):
    limits = Limits(request_bytes=1000, request_rows=3, request_columns=2, file_bytes=3000, file_rows=5)
    client = serve(create_serving_app(topics, tmp_path / "db", limits=limits))
    form = {"Content-Type": "multipart/form-data; boundary=edge"}
    start = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    answers = [
        client.post("/v1/predict", json={"rows": [{"text": "a" * 1000}]}),
        client.post("/v1/predict", content=iter([b" " * 600] * 2)),  # In chunks, with no length stated.
        client.post("/v1/predict", json={"rows": [{"text": "a"}] * 4}),
        client.post("/v1/predict", json={"rows": [{"text": "a", "b": 1}, {"c": 1}]}),
        client.post("/v1/uploads", files={"file": b"a" * 3000}),
        client.post("/v1/uploads", content=iter([start, b"a" * 3000]), headers=form),
        client.post("/v1/predict/file", files={"file": ("a.csv", b"text\n" + b"apple\n" * 6)}),
    ]
    assert [answer.status_code for answer in answers] == [413] * 7
    assert client.post("/v1/predict", json={"rows": [{"text": "a"}] * 3}).status_code == 200
    assert client.post("/v1/predict/file", files={"file": ("a.csv", b"text\n" + b"apple\n" * 5)}).status_code == 200


def test_only_the_page_s_own_files_are_served(books):
    assert books.get("/static/page.js").headers["content-type"].startswith("text/javascript")
    assert books.get("/static/%2e%2e/guard.py").status_code == 404
