"""What a request can reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from edgecap.mqtt.connection import Broker
from edgecap_dashboard.settings import Settings
from edgecap_dashboard.store.database import Database


@dataclass(frozen=True)
class Site:
    settings: Settings
    database: Database
    broker: Broker
    # Why messages are not being recorded, if they are not.
    recording_problem: Callable[[], str | None]
    demo: bool = False


async def _site_of(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site_of)]
