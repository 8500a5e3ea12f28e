"""The pages. Each is a frame that its script fills from the API."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.templating import Jinja2Templates

from edgecap_dashboard.web.site import Site, TheSite

router = APIRouter()
_templates = Jinja2Templates(Path(__file__).with_name("templates"))


def _page(request: Request, site: Site, name: str, **more: str) -> Response:
    context = {"page": name, "site_name": site.settings.name, "demo": site.demo, **more}
    return _templates.TemplateResponse(request, f"{name}.html", context)


@router.get("/")
def now(request: Request, site: TheSite) -> Response:
    return _page(request, site, "now")


@router.get("/nodes/{node}")
def one_node(request: Request, site: TheSite, node: str) -> Response:
    return _page(request, site, "node", node=node)


@router.get("/search")
def search(request: Request, site: TheSite) -> Response:
    return _page(request, site, "search")


@router.get("/report")
def report(request: Request, site: TheSite) -> Response:
    return _page(request, site, "report")


@router.get("/alerts")
def alerts(request: Request, site: TheSite) -> Response:
    return _page(request, site, "alerts")
