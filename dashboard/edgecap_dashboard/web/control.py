"""The route that commands a node. The guard lets only operators reach it."""

import logging
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Request, Response

from edgecap.messages import Action
from edgecap.mqtt.commands import NoReply, make_command, send_command
from edgecap.mqtt.connection import BrokerError
from edgecap_dashboard.web.api import as_json
from edgecap_dashboard.web.parameters import NodeInPath
from edgecap_dashboard.web.site import TheSite

log = logging.getLogger("edgecap.dashboard")

_REPLY_SECONDS = 30.0

router = APIRouter()


@router.post("/api/nodes/{node}/command")
def command_node(
    site: TheSite,
    request: Request,
    node: NodeInPath,
    action: Annotated[Action, Body()],
    settings: Annotated[dict[str, Any] | None, Body()] = None,
) -> Response:
    command = make_command(node, action, settings)
    log.info("%s tells %s to %s", request.state.visitor.username or "a local user", node, action)
    try:
        reply = send_command(site.broker, command, _REPLY_SECONDS)
    except NoReply as error:
        raise HTTPException(504, str(error)) from None
    except BrokerError as error:
        raise HTTPException(502, str(error)) from None
    return as_json(reply, 409 if reply.result == "refused" else 200)
