"""The server's routes. A request names a photo by its id, and never by a path."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from ..errors import DermsegError, UsageError
from .error_messages import explain
from .messages import Edit, SharedScale, Verdicts, read_message
from .page_actions import PageActions
from .queue_state import UnknownPhotoError

STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
LARGEST_REQUEST = 8 << 20  # bytes; an outline in a 12-megapixel photo takes about 50,000
# Each kind of work has its own threads, so that a click never waits in line behind thumbnails.
LANES = {"edits": 2, "photos": 2, "thumbnails": 1, "queue": 1, "entries": 2, "scales": 1}

Work = Callable[..., Any]


async def body_of(request: Request) -> bytes:
    too_large = HTTPException(413, f"the request is over {LARGEST_REQUEST >> 20} MB")
    if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
        raise too_large
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > LARGEST_REQUEST:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the request was cut off") from None
    return bytes(body)


def answer(actions: PageActions, work: Work, arguments: dict[str, Any]) -> Response:
    """Calls `work`, with the photo's case in place of its id. Bytes go back as a JPEG, and all else as JSON."""
    photo = ""
    try:
        if "case" in arguments:
            arguments["case"] = actions.queue.case(arguments["case"])
            photo = arguments["case"].path
        result = work(**arguments)
    except Exception as error:
        statuses = {UnknownPhotoError: 404, UsageError: 400, DermsegError: 422}
        status = next((status for kind, status in statuses.items() if isinstance(error, kind)), 500)
        return PlainTextResponse(explain(error, photo).encode(errors="backslashreplace"), status)
    if isinstance(result, bytes):
        return Response(result, media_type="image/jpeg")
    return Response(json.dumps(result, separators=(",", ":")), media_type="application/json")


def static_route(path: str, file: Path) -> Route:
    content = file.read_bytes()

    async def endpoint(_: Request) -> Response:
        return Response(content, media_type=MEDIA_TYPES[file.suffix])

    return Route(path, endpoint)


def build_app(actions: PageActions, session: dict[str, Any], lanes: dict[str, ThreadPoolExecutor]) -> Starlette:
    def route(path: str, lane: str, work: Work, method: str = "GET") -> Route:
        async def endpoint(request: Request) -> Response:
            arguments = dict(request.path_params)
            if method == "POST":
                arguments["body"] = await body_of(request)
            with actions.background.giving_way() if lane in ("edits", "photos") else nullcontext():
                return await asyncio.wrap_future(lanes[lane].submit(answer, actions, work, arguments))

        return Route(f"/api/{path}", endpoint, methods=[method])

    def changes(cursor: int) -> dict[str, Any]:
        now, entries = actions.queue.since(cursor)
        return {
            "cursor": now,
            "entries": entries,
            "problem": actions.background.problem or actions.background.table_problem,
        }

    photos = actions.photos
    return Starlette(
        routes=[
            route("session", "queue", lambda: session),
            route("queue/{cursor:int}", "queue", changes),
            route("decisions", "edits", lambda body: actions.saver.decide(read_message(body, Verdicts)), "POST"),
            route("scales", "scales", lambda body: actions.saver.give_scale(read_message(body, SharedScale)), "POST"),
            route("readers", "queue", actions.reader_names),
            route("photos/{case}", "photos", actions.details),
            route("photos/{case}/entry", "entries", actions.entry),
            route("photos/{case}/model", "edits", actions.model_outline),
            route("photos/{case}/ruler", "scales", actions.ruler),
            route("photos/{case}/same-size", "scales", actions.same_size),
            route("photos/{case}/preview", "photos", lambda case: photos.shrunk(case.path, "preview").jpeg),
            route("photos/{case}/full", "photos", lambda case: photos.full(case.path)),
            route("photos/{case}/small", "thumbnails", partial(actions.thumbnail, size="small")),
            route("photos/{case}/large", "thumbnails", partial(actions.thumbnail, size="large")),
            route("photos/{case}/ready", "edits", lambda case: photos.whole(case.path).shape),
            route("photos/{case}/versions/{version}", "photos", actions.version),
            route(
                "photos/{case}/edit", "edits", lambda case, body: actions.edit(case, read_message(body, Edit)), "POST"
            ),
            static_route("/", STATIC / "index.html"),
            *(static_route(f"/static/{file.name}", file) for file in STATIC.iterdir() if file.suffix in MEDIA_TYPES),
        ]
    )
