"""Puts the routes together, and turns each error into a sentence."""

import logging
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp

from edgecap.errors import EdgecapError
from edgecap.text import faults
from edgecap_dashboard.web import api, control, pages
from edgecap_dashboard.web.guard import Guard
from edgecap_dashboard.web.site import Site

log = logging.getLogger("edgecap.dashboard")


def make_app(site: Site) -> ASGIApp:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(openapi_url=None)
    app.state.site = site
    app.include_router(api.router)
    app.include_router(control.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(GZipMiddleware, compresslevel=1)
    for kind in (EdgecapError, RequestValidationError, OperationalError, PoolTimeout, Exception):
        app.add_exception_handler(kind, _explain)
    return Guard(app, site.settings)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, EdgecapError):
        status, detail = 400, str(error)
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 400, f"bad value for `{first['loc'][-1]}`: {first['msg']}"
    elif isinstance(error, OperationalError | PoolTimeout):
        status, detail = 503, "the database does not answer; try again in a moment"
    else:
        log.error("%s: %s", request.url.path, faults.describe(error), exc_info=error)
        status, detail = 500, "the dashboard failed; its log has the cause"
    return api.as_json({"detail": detail}, status)
