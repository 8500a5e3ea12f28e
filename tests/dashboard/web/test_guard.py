import pytest

from tests.rig.dashboard import alert

USERS = [
    {"username": "ada", "password": "pässword", "role": "operator"},
    {"username": "vic", "password": "other"},
]
OPERATOR, VIEWER = ("ada", "pässword"), ("vic", "other")
ACKNOWLEDGE = "/api/alerts/1.0/acknowledge"


def test_with_users_everything_but_healthz_needs_a_login(open_site):
    http = open_site(users=USERS).http
    for path in ("/", "/nodes/n1", "/api/nodes", "/api/captions?format=csv", "/static/api.js"):
        assert http.get(path).status_code == 401
        assert http.get(path, auth=("vic", "pässword")).status_code == 401
        assert http.get(path, auth=VIEWER).status_code == 200
    assert http.get("/healthz").json() == {"recording": True}


def test_guessing_is_slowed_down(open_site):
    http = open_site(users=USERS).http
    # The count starts afresh each minute, which may fall among these.
    statuses = [http.get("/api/site", auth=("ada", str(n))).status_code for n in range(22)]
    assert statuses[:10] == [401] * 10
    assert 429 in statuses


def test_only_an_operator_changes_things_and_is_named(open_site):
    site = open_site(users=USERS)
    site.record(alert(0))
    assert site.http.post(ACKNOWLEDGE, json={}, auth=VIEWER).status_code == 403
    assert site.http.get("/api/alerts", auth=VIEWER).json()["items"][0]["acknowledged"] is None
    assert site.http.post(ACKNOWLEDGE, json={}, auth=OPERATOR).json()["acknowledged_by"] == "ada"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
    ],
)
def test_another_site_can_neither_read_nor_act(open_site, headers):
    site = open_site()
    site.record(alert(0))
    read = site.http.get("/api/alerts", headers=headers)
    assert (read.status_code, read.headers.get("access-control-allow-origin")) == (403, None)
    assert site.http.post(ACKNOWLEDGE, json={}, headers=headers).status_code == 403
    assert site.http.post(ACKNOWLEDGE, data={"as": "a form"}).status_code == 415
    assert site.items("alerts")[0]["acknowledged"] is None


def test_a_shared_link_opens_from_another_site_and_a_proxy_may_stand_in_front(open_site):
    http = open_site(users=USERS, url="https://noise.example").http
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = http.get("/report?node=n1", headers=followed, auth=VIEWER)
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert http.get(
        "/api/site", headers={"Origin": "https://noise.example"}, auth=VIEWER
    ).is_success


def test_a_bad_request_is_told_what_is_wrong(site):
    year = "from=2025-01-01T00:00:00Z&to=2026-01-01T00:00:00Z"
    for request, cause in {
        "captions?limit=1001": "`limit`",
        "captions?limit=0": "`limit`",
        "captions?from=yesterday": "`from` is no time",
        "captions?to=2026-03-01T08:00:00": "offset",
        "captions?from=2026-03-02T00:00:00Z&to=2026-03-01T00:00:00Z": "before",
        "captions?cursor=1.99999999999999999999.1": "`cursor`",
        "captions?q=%00": "`q`",
        f"captions?q={'a' * 201}": "200 characters",
        "captions?min_level=nan": "`min_level`",
        "captions?format=xml": "'json' or 'csv'",
        "report": "`node`",
        "report?node=n1&tz=Mars/Olympus": "no time zone",
        "report?node=n1&tz=../x": "no time zone",
        "report?node=n1&tz=Europe": "no time zone",
        "report?node=n1&from=2020-01-01T00:00:00Z&to=2026-01-01T00:00:00Z": "367 days",
        "report?node=n1&to=9999-12-31T23:59:59Z": "between the years",
        f"timeline?node=n1&step=1&{year}": "10000 steps",
    }.items():
        response = site.http.get(f"/api/{request}")
        assert response.status_code == 400, request
        assert cause in response.json()["detail"]
    assert site.http.get(f"/api/captions?x={'a' * 5000}").status_code == 414
    assert site.http.post(ACKNOWLEDGE, json="a" * 20_000).status_code == 413
