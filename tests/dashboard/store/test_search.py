import csv
import io
import random

from edgecap.messages import format_time
from edgecap_dashboard.store import search
from tests.rig.dashboard import DOG, MORNING, SIREN, alert, caption, detection


def found(site, route="captions", **parameters):
    return [item["seq"] for item in site.items(route, **parameters)]


def test_words_match_from_their_start_and_are_only_ever_text(site):
    texts = ["a dog is barking", "a train passes", "rain, then a DOG", "100% loud_ness", None]
    site.record(*(caption(seq, text) for seq, text in enumerate([*texts, "un café's door"])))
    for words, expected in {
        "dog": [2, 0],
        " bark  Dog ": [0],
        "rain": [2],
        '"dog", rain': [2],
        "%": [3],
        "_": [3],
        "d_g": [],
        "\\": [],
        "CAFE\N{COMBINING ACUTE ACCENT}'S": [5],
        "'; DROP TABLE captions; --": [],
        "": [5, 4, 3, 2, 1, 0],
    }.items():
        assert found(site, q=words) == expected, words


def test_by_sound_place_time_and_level(site):
    site.record(
        caption(0, events=[SIREN, DOG], laeq_dbfs=-20.0),
        caption(1, events=[SIREN], sounds=[DOG], laeq_dbfs=-50.0, laeq_db_spl=70.0),
        caption(2, node="n2", laeq_dbfs=-60.0, laeq_db_spl=60.0),
        caption(3, source="cam", level_dbfs=-45.0),
        detection(7, 0, lasted=5, event=SIREN),
        alert(8, alert="night-watch"),
    )
    assert found(site, sound="siren") == found(site, sound=SIREN["id"]) == [0]
    assert found(site, sound="Dog", node="n1") == [3, 1]
    assert found(site, source="mic") == [2, 1, 0]
    assert found(site, node="nobody") == []
    assert found(site, **{"from": "2026-03-01T09:00:02+01:00", "to": "2026-03-01T08:00:06Z"}) == [
        2,
        1,
    ]
    assert found(site, min_level=60.1) == found(site, min_level=70) == [1]
    assert found(site, max_level=60) == [2]
    assert found(site, min_level=-45) == [3, 0]
    assert found(site, "detections", q="siren", min_level=-40) == [7]
    assert found(site, "alerts", q="watch", sound="Siren") == [8]
    assert found(site, "detections", q="rain") == found(site, "alerts", q="dog") == []


def test_pages_give_every_match_once_whether_it_is_common_or_rare(site, monkeypatch):
    monkeypatch.setattr(search, "_FEW", 200)
    chance = random.Random(1)
    sent = [
        caption(
            seq,
            chance.choices(["a dog", "a car", "a gun"], [60, 39, 1])[0],
            at=MORNING + seq // 4,
            node=node,
            level_dbfs=chance.choices([-50, -5], [99, 1])[0],
        )
        for seq in range(400)
        for node in ("n1", "n2")
    ]
    site.record(*sent)
    for parameters, limit, test in [
        ({}, 97, lambda m: True),
        ({"q": "car", "node": "n2"}, 13, lambda m: m["caption"] == "a car" and m["node"] == "n2"),
        ({"q": "gun"}, 2, lambda m: m["caption"] == "a gun"),
        ({"q": "gun", "node": "n1"}, 1, lambda m: m["caption"] == "a gun" and m["node"] == "n1"),
        ({"min_level": -10}, 2, lambda m: m["level_dbfs"] == -5),
        (
            {"q": "car", "min_level": -10},
            1,
            lambda m: (m["caption"], m["level_dbfs"]) == ("a car", -5),
        ),
        ({"to": format_time(MORNING + 3)}, 5, lambda m: m["seq"] < 12),
    ]:
        items, cursor = [], ""
        while cursor is not None:
            page = site.get("captions", limit=limit, cursor=cursor, **parameters)
            items, cursor = items + page["items"], page["next"]
        starts = [item["start"] for item in items]
        assert starts == sorted(starts, reverse=True)
        expected = [(m["node"], m["seq"]) for m in (p.fields for p in sent) if test(m)]
        assert len(expected) > limit
        assert sorted((m["node"], m["seq"]) for m in items) == sorted(expected)


def test_csv_has_every_match_and_no_formula(open_site, location):
    site = open_site(location, timezone="Asia/Kolkata")
    awkward = ['=HYPERLINK("x")', " +1", "@a", "-2", 'a "dog",\nbarking']
    site.record(*(caption(seq, text) for seq, text in enumerate(awkward + ["a car"] * 1100)))
    site.record(detection(0, 0, lasted=3), alert(0))

    def rows(route):
        text = site.http.get(f"/api/{route}?format=csv&limit=1").text
        return list(csv.DictReader(io.StringIO(text)))[::-1]

    captions = rows("captions")
    assert [int(row["seq"]) for row in captions] == list(range(1105))
    assert [row["caption"] for row in captions[:5]] == [f"'{t}" for t in awkward[:4]] + awkward[4:]
    assert (captions[0]["level_dbfs"], captions[0]["local_start"]) == (
        "-30.0",
        "2026-03-01 13:30:00",
    )
    assert [(row["label"], row["laeq_dbfs"]) for row in rows("detections")] == [("Dog", "-40.0")]
    assert [row["alert"] for row in rows("alerts")] == ["siren"]


def test_an_acknowledgement_outlasts_the_end_of_its_alert(site):
    site.record(alert(0), alert(0, node="n2"))
    [item] = site.items("alerts", node="n1")
    done = site.http.post(f"/api/alerts/{item['id']}/acknowledge", json={}).json()
    site.record(alert(1, lasted=5))
    [item] = site.items("alerts", acknowledged=True)
    assert (item["node"], item["state"], item["acknowledged"]) == (
        "n1",
        "end",
        done["acknowledged"],
    )
    assert [item["node"] for item in site.items("alerts", acknowledged=False)] == ["n2"]
    assert site.http.post("/api/alerts/99.0/acknowledge", json={}).status_code == 404
