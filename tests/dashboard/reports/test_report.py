from datetime import datetime, timedelta
from math import log10
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecap.messages import format_time
from edgecap_dashboard.reports.report import Histogram
from edgecap_dashboard.reports.spans import seconds_between
from tests.rig.dashboard import MORNING, SIREN, caption, detection, levels, status

FIGURES = ("laeq", "lafmax", "l10", "l90", "lday", "levening", "lnight", "lden")


def ask(site, start, end, route="report", **more):
    return site.get(
        route, node="n1", **{"from": format_time(start), "to": format_time(end)}, **more
    )


def near(value):
    return pytest.approx(value, abs=0.006)


def mean(*weighted):
    return 10 * log10(sum(w * 10 ** (db / 10) for w, db in weighted) / sum(w for w, _ in weighted))


def record_day(site, date, zone, level_at):
    midnight = datetime.fromisoformat(date).replace(tzinfo=ZoneInfo(zone))
    start, end = midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()
    minutes = range(int(start), int(end), 60)
    by_minute = [level_at(datetime.fromtimestamp(t, midnight.tzinfo).hour) - 120 for t in minutes]
    site.record(*levels(start, np.repeat(by_minute, 60).tolist(), calibration_db=120.0))
    return start, end


@pytest.mark.parametrize(
    ("date", "zone", "night_hours"),
    [
        ("2026-03-29", "Europe/Berlin", 7),
        ("2026-10-25", "Europe/Berlin", 9),
        ("2026-06-01", "Asia/Kathmandu", 8),
    ],
)
def test_a_day_of_23_25_or_24_hours(site, date, zone, night_hours):
    def level_at(hour):
        return 65 if 7 <= hour < 19 else 58 if 19 <= hour < 23 else 52

    report = ask(site, *record_day(site, date, zone, level_at), tz=zone)
    assert (report["unit"], report["coverage"]) == ("dB SPL", 1)
    assert [report[name] for name in ("lday", "levening", "lnight")] == [65, 58, 52]
    assert report["lden"] == near(mean((12, 65), (4, 63), (8, 62)))
    assert report["laeq"] == near(mean((12, 65), (4, 58), (night_hours, 52)))
    assert (report["l10"], report["l90"], report["lafmax"]) == (65, 52, 68)


def test_the_periods_and_the_zone_are_the_sites(open_site):
    site = open_site(timezone="America/Lima", periods={"day": 6, "evening": 22, "night": 24})
    day = record_day(site, "2026-05-05", "America/Lima", lambda hour: 50 if hour < 6 else 60)
    report = ask(site, *day)
    assert (report["lday"], report["levening"], report["lnight"]) == (60, 60, 50)
    assert report["lden"] == near(mean((16, 60), (2, 65), (6, 60)))
    assert [hour["laeq"] for hour in report["hours"]] == [50] * 6 + [60] * 18


def test_time_without_data_is_not_quiet(site):
    site.record(*levels(MORNING, [-30.0] * 30 + [None] * 60 + [-50.0] * 30))
    report = ask(site, MORNING, MORNING + 600)
    assert report["laeq"] == report["lday"] == near(mean((1, -30), (1, -50)))
    assert (report["coverage"], report["unit"]) == (0.1, "dBFS")
    assert report["levening"] is report["lnight"] is report["lden"] is None
    timeline = ask(site, MORNING, MORNING + 150, "timeline", step=30)
    assert timeline["laeq"] == [-30, None, None, -50, None]
    assert timeline["lafmax"] == [-27, None, None, -47, None]
    empty = ask(site, MORNING - 600, MORNING)
    assert [empty[name] for name in FIGURES] == [None] * 8
    assert (empty["coverage"], empty["sounds"]) == (0, [])


def test_a_period_cuts_through_messages_and_a_second_replay_adds_nothing(site):
    for boot in ("b1", "b2"):
        site.record(*levels(MORNING + 0.4, [-10.0] * 50 + [-40.0] * 20 + [-10.0] * 50, boot=boot))
    report = ask(site, MORNING + 50, MORNING + 70)
    assert (report["laeq"], report["lafmax"], report["coverage"]) == (-40, -37, 1)


def test_each_message_has_its_own_calibration_and_units_never_mix(site):
    site.record(*levels(MORNING, [-40.0] * 60, 0, calibration_db=100.0))
    site.record(*levels(MORNING + 60, [-40.0] * 60, 1, calibration_db=110.0))
    site.record(*levels(MORNING + 120, [-40.0] * 120, 2))
    report = ask(site, MORNING, MORNING + 120)
    assert (report["unit"], report["laeq"]) == ("dB SPL", near(mean((1, 60), (1, 70))))
    report = ask(site, MORNING, MORNING + 240)
    assert (report["unit"], report["laeq"], report["calibrated"]) == ("dBFS", -40, 0.5)


def test_sounds_are_cut_to_the_period_and_ranked_by_their_energy(site):
    def sound(number, at, lasted, level, **more):
        measured = {"laeq_dbfs": level - 100, "laeq_db_spl": level, "lafmax_dbfs": level - 95}
        return detection(number, number, MORNING + at, lasted, **measured, **more)

    site.record(*levels(MORNING, [-20.0] * 7200, calibration_db=100.0))
    site.record(sound(0, -90_000, 90_030, 60), sound(1, 3590, 20, 70), sound(2, -50, 50, 99))
    site.record(sound(3, 7195, 99, 90, event=SIREN), sound(4, 7200, 9, 99))
    site.record(detection(5, 5, MORNING + 100, boot="b0"), caption(0, at=MORNING + 97, boot="b0"))
    site.record(status())
    siren, dog = ask(site, MORNING, MORNING + 7200)["sounds"]
    assert (siren["label"], siren["count"], siren["seconds"], siren["level"]) == ("Siren", 1, 5, 90)
    assert (dog["count"], dog["seconds"], dog["lafmax"]) == (3, 30 + 20 + 7, 75)
    assert dog["level"] == near(mean((30, 60), (20, 70)))
    assert dog["seconds_by_hour"][8:10] == [30 + 10 + 7, 10]
    assert siren["share"] == pytest.approx(5 * 1e9 / (7200 * 1e8), abs=1e-4)
    assert ask(site, MORNING, MORNING + 7200, "timeline")["sounds"][0]["seconds"] == [47, 10]


def test_a_sound_that_is_going_on_has_no_level_and_no_share_yet(open_site):
    site = open_site()
    site.record(status(), *levels(MORNING, [-20.0] * 60), detection(0, 0))
    [dog] = ask(site, MORNING, MORNING + 60)["sounds"]
    assert (dog["seconds"], dog["level"], dog["share"]) == (60, None, None)


def test_a_node_with_several_sources_needs_one_named(open_site):
    site = open_site()
    site.record(*levels(MORNING, [-50.0]), *levels(MORNING, [-20.0], source="cam"))
    assert "cam, mic" in site.http.get("/api/report?node=n1").json()["detail"]
    assert ask(site, MORNING, MORNING + 1, source="cam")["laeq"] == -20


@given(st.lists(st.integers(-12_000, 14_000), min_size=1), st.sampled_from([10, 90]))
def test_a_percentile_is_the_lowest_level_exceeded_in_no_more_than_its_share(hundredths, percent):
    values, histogram = np.array(hundredths) / 100, Histogram()
    histogram.add(values)
    enough = [v for v in values if 100 * (values > v).sum() <= percent * len(values)]
    assert histogram.exceeded_in(percent) == min(enough)


@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 9000)), min_size=1))
def test_spans_are_shared_out_between_slots(spans):
    starts, lengths = np.array(spans, float).T
    edges = np.arange(1000, 12_000, 2500.0)
    inside = np.minimum(starts + lengths, edges[1:, None]) - np.maximum(starts, edges[:-1, None])
    offset = MORNING * 1000
    found = seconds_between(edges + offset, starts + offset, starts + lengths + offset)
    assert found == pytest.approx(inside.clip(0).sum(axis=1) / 1000)
