"""The routes that read what was recorded. docs/using/dashboard.md describes them."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import Table

from edgecap.errors import EdgecapError
from edgecap_dashboard import times
from edgecap_dashboard.reports.report import make_report
from edgecap_dashboard.reports.timeline import make_timeline
from edgecap_dashboard.store import fleet, search, tables
from edgecap_dashboard.store.measurements import Measurements
from edgecap_dashboard.store.search import Filters, Item
from edgecap_dashboard.web.parameters import (
    NodeInPath,
    Paging,
    RequiredText,
    Text,
    TheFilters,
    ThePaging,
    ThePeriod,
)
from edgecap_dashboard.web.site import Site, TheSite
from edgecap_dashboard.web.spreadsheet import csv_chunks

MAX_STEPS = 10_000

router = APIRouter()


def as_json(content: Any, status: int = 200, media_type: str = "application/json") -> Response:
    return Response(msgspec.json.encode(content), status, media_type=media_type)


@router.get("/healthz")
async def healthz(site: TheSite) -> Response:
    ready = site.recording_problem() is None
    return as_json({"recording": ready}, 200 if ready else 503)


@router.get("/api/site")
def describe_site(site: TheSite, request: Request) -> Response:
    settings = site.settings
    return as_json(
        {
            "name": settings.name,
            "timezone": settings.zone.key,
            "now": times.rfc_3339(times.now()),
            "periods": settings.periods,
            "map": settings.map,
            "broker": str(site.broker.address),
            "demo": site.demo,
            "problem": site.recording_problem(),
            "dropped": fleet.count_rejections(site.database),
            **request.state.visitor._asdict(),
        }
    )


@router.get("/api/nodes")
def list_nodes(
    site: TheSite, form: Annotated[Literal["json", "geojson"], Query(alias="format")] = "json"
) -> Response:
    nodes = fleet.list_nodes(site.database, site.settings.silent_after)
    if form == "json":
        return as_json({"items": nodes})
    collection = {
        "type": "FeatureCollection",
        "features": [_feature(n) for n in nodes if n["place"]],
    }
    return as_json(collection, media_type="application/geo+json")


@router.get("/api/nodes/{node}")
def describe_node(site: TheSite, node: NodeInPath) -> Response:
    for found in fleet.list_nodes(site.database, site.settings.silent_after, only=node):
        return as_json(found | {"changes": fleet.list_changes(site.database, node)})
    raise HTTPException(404, "no node of that name has been heard")


@router.get("/api/sounds")
def list_sounds(site: TheSite) -> Response:
    return as_json({"items": search.list_sounds(site.database)})


@router.get("/api/captions")
def list_captions(site: TheSite, filters: TheFilters, paging: ThePaging) -> Response:
    return _found(site, tables.captions, filters, paging)


@router.get("/api/detections")
def list_detections(site: TheSite, filters: TheFilters, paging: ThePaging) -> Response:
    return _found(site, tables.detections, filters, paging)


@router.get("/api/alerts")
def list_alerts(
    site: TheSite, filters: TheFilters, paging: ThePaging, acknowledged: bool | None = None
) -> Response:
    return _found(site, tables.alerts, replace(filters, acknowledged=acknowledged), paging)


@router.post("/api/alerts/{alert_id}/acknowledge")
def acknowledge_alert(site: TheSite, request: Request, alert_id: str) -> Response:
    key = re.fullmatch(r"([0-9]{1,9})\.(-?[0-9]{1,16})", alert_id)
    user = request.state.visitor.username
    if key and (alert := search.acknowledge(site.database, int(key[1]), int(key[2]), user)):
        return as_json(alert)
    raise HTTPException(404, "there is no alert with that id")


@router.get("/api/report")
def report(
    site: TheSite, period: ThePeriod, node: RequiredText, source: Text = "", tz: Text = ""
) -> Response:
    zone = times.find_zone(tz.replace(" ", "+")) if tz else site.settings.zone
    with site.database.reading() as link:
        measurements = Measurements(link, node, source, *period)
        figures = make_report(measurements, zone, site.settings.periods)
    return as_json(_heading(node, measurements) | {"tz": zone.key} | figures)


@router.get("/api/timeline")
def timeline(
    site: TheSite,
    period: ThePeriod,
    node: RequiredText,
    source: Text = "",
    step: Annotated[int, Query(ge=1, le=86_400)] = 3600,
    sounds: bool = True,
) -> Response:
    if period.to_ms - period.from_ms > MAX_STEPS * step * times.SECOND:
        raise EdgecapError(f"that is over {MAX_STEPS} steps; choose a longer `step`")
    with site.database.reading() as link:
        measurements = Measurements(link, node, source, *period)
        return as_json(_heading(node, measurements) | make_timeline(measurements, step, sounds))


def _heading(node: str, measurements: Measurements) -> Item:
    start, end = times.rfc_3339(measurements.from_ms), times.rfc_3339(measurements.to_ms)
    return {"node": node, "source": measurements.source, "from": start, "to": end}


def _found(site: Site, table: Table, filters: Filters, paging: Paging) -> Response:
    if paging.as_csv:
        pages = search.find_all(site.database, table, filters)
        return StreamingResponse(
            csv_chunks(table.name, pages, site.settings.zone),
            media_type="text/csv",
            headers={"Content-Disposition": f'attachment; filename="{table.name}.csv"'},
        )
    items, last = search.find_page(site.database, table, filters, paging.limit, paging.after)
    return as_json({"items": items, "next": ".".join(map(str, last)) if last else None})


def _feature(node: Item) -> Item:
    point = [node["place"]["longitude"], node["place"]["latitude"]]
    return {
        "type": "Feature",
        "id": node["node"],
        "geometry": {"type": "Point", "coordinates": point},
        "properties": node,
    }
