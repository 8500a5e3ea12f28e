"""The pages, in Chromium."""

import csv
import re
import time

import pytest
from playwright.sync_api import expect

from tests.rig import free_port
from tests.rig.dashboard import (
    SIREN,
    Dashboard,
    alert,
    caption,
    detection,
    health,
    levels,
    publish,
    seconds,
    status,
)
from tests.rig.mosquitto import Mosquitto

MARKUP = '<img src=x onerror="alert(1)"><b>loud</b>'
# In Berlin this day has 25 hours. Nothing was heard from 12:00 to 14:00.
MIDNIGHT = seconds("2026-10-24T22:00:00Z")
HOURLY = [45] * 8 + [65] * 5 + [None] * 2 + [65] * 5 + [55] * 4 + [45]
PAGES = {
    "/": ".nodes li",
    "/nodes/high-street?span=week": ".calendar",
    "/search": ".rows li",
    "/report?node=high-street&to=2026-10-25": ".sounds",
    "/alerts": ".rows li",
}


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    broker = Mosquitto(folder).start()
    board = Dashboard("--mqtt", broker.url, "--db", folder / "db", "--timezone", "Europe/Berlin")
    board.broker = broker
    street, yard = {"node": "high-street"}, {"node": "yard-" + "x" * 59}
    day = [level and level - 120.0 for level in HOURLY for _ in range(3600)]
    noon = MIDNIGHT + 11 * 3600
    packets = [
        status(**street, latitude=52.5, longitude=13.4),
        status(**yard, latitude=52.51, longitude=13.42),
        health(**yard, problems=[MARKUP]),
        *levels(MIDNIGHT, day, calibration_db=120.0, **street),
        *levels(MIDNIGHT, [-40.0] * 60, **yard),
        *(caption(seq, at=noon + 2 * seq, laeq_db_spl=71.0, **street) for seq in range(60)),
        caption(0, MARKUP, at=noon, events=[SIREN | {"label": MARKUP}], **yard),
        detection(1, 0, noon, 600, laeq_db_spl=71.0, **street),
        alert(1, noon, 30, event=SIREN | {"label": MARKUP}, **street),
    ]
    try:
        board.ready()
        publish(broker.url, packets)
        board.wait_for("alerts")
        yield board
    finally:
        board.kill()
        broker.close()


def test_now_is_live_and_puts_trouble_first(visit, city):
    page = visit(city)
    cards = page.locator(".nodes a")
    expect(cards.first).to_contain_text("Needs attention")
    expect(page.locator(".map a")).to_have_count(2)
    cards.last.focus()
    publish(city.broker.url, [caption(60, "a bell rings", time.time() - 10, node="high-street")])
    expect(cards.last).to_contain_text("a bell rings")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("high-street")


def test_a_nodes_day_shows_gaps_sounds_and_hours_in_the_sites_zone(visit, city):
    page = visit(city, "/nodes/high-street?date=2026-10-25")
    hours = page.locator(".calendar tbody tr").first.locator("td")
    expect(hours.nth(7).locator("a")).to_have_attribute("title", re.compile("07:00: 65 dB"))
    expect(hours.nth(2).locator("a")).to_have_attribute("title", re.compile("45 dB.*120 min"))
    assert [n for n in range(24) if hours.nth(n).get_attribute("class") == "unheard"] == [12, 13]
    expect(page.locator(".chart .gap")).to_have_count(1)
    expect(page.locator(".chart .trace")).to_have_count(2)
    expect(page.locator(".chart .mark")).to_have_count(2)

    for key in ["Home", *["PageDown"] * 11]:
        page.locator(".chart").press(key)
    expect(page.locator(".readout")).to_contain_text(
        "10:00\N{EN DASH}10:05: 65 dB(A), loudest 68 dB(A). Dog"
    )
    page.get_by_role("link", name="What was heard?").press("Enter")
    expect(page.locator(".rows li").first).to_contain_text(re.compile("Sun 25 Oct.*10:01:58"))


def test_a_search_by_keyboard_has_a_link_more_pages_and_a_csv(visit, city):
    page = visit(city, "/search")
    expect(page.locator(".rows li")).to_have_count(50)
    page.get_by_label("At least").fill("70")
    page.get_by_label("Words").fill("bark")
    page.keyboard.press("Enter")
    page.wait_for_url("**/search?q=bark*")
    page = visit(city, page.url)
    page.get_by_role("button", name="Show older").press("Enter")
    expect(page.locator("#count")).to_have_text("60 captions")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with download.value.path().open(newline="") as file:
        assert [row["laeq_db_spl"] for row in csv.DictReader(file)] == ["71.0"] * 60
    page.goto("/search?q=zeppelin")
    expect(page.locator("#empty")).to_contain_text("Try fewer words")


def test_a_report_prints_on_one_page_and_says_what_is_uncalibrated(visit, city):
    page = visit(city, "/report?node=high-street&from=2026-10-25&to=2026-10-25")
    figures = ["62.7 dB(A)", "65.0 dB(A)", "55.0 dB(A)", "45.0 dB(A)"]
    expect(page.locator("#indicators strong")).to_have_text(figures)
    expect(page.locator("#statistics strong").last).to_have_text("92%")
    expect(page.locator(".sounds tbody tr")).to_contain_text(["Dog110 min71 dB(A)"])
    expect(page.locator("#warnings")).to_be_empty()
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1
    page.get_by_label("Place").select_option(index=1)
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#warnings")).to_contain_text("is uncalibrated")
    page.emulate_media(media="print")
    expect(page.locator("#warnings")).to_be_visible()
    expect(page.locator("form")).to_be_hidden()


def test_an_alert_stays_acknowledged(visit, city):
    page = visit(city, "/alerts")
    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.locator(".rows li")).to_contain_text("Acknowledged")
    page.goto("/alerts?acknowledged=false")
    expect(page.locator("#no-match")).to_be_visible()


def test_every_page_fits_a_phone_and_keeps_text_as_text(visit, city):
    page = visit(city, width=340)
    for path, filled in PAGES.items():
        page.goto(path)
        page.locator(filled).first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path
    for path in ("/", "/search?q=<b>", "/alerts", "/nodes/yard-" + "x" * 59):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main b")).to_have_count(0)
    page.goto("/nodes/<b>nobody")
    expect(page.locator("#unknown")).to_be_visible()
    expect(page.locator("h1")).to_have_text("<b>nobody")


def test_empty_pages_say_what_to_do_and_a_lost_dashboard_is_noticed(visit, dashboard):
    board = dashboard("--broker-port", port := free_port())
    page = visit(board)
    for path, advice in {
        "/search": "how to connect a node",
        "/report": "how to connect a node",
        "/alerts": "Add a rule",
        "/": f"edgecap listen --mqtt mqtt://127.0.0.1:{port}",
    }.items():
        page.goto(path)
        expect(page.get_by_text(advice)).to_be_visible()
    board.kill()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
