"""The app's HTTP interface, and its guards. Every address starts with the secret token."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runner.errors import UserError
from runner.review.desk import Desk
from runner.review.html import page_html
from runner.review.journal import Step
from runner.review.rater import Outdated
from runner.review.workspace import Workspace
from runner.terminal import printable

HOST = "127.0.0.1"
_LARGEST_REQUEST = 64 * 2**20  # bytes; a step that undoes the import of 100,000 marks has a third of that
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Seen(BaseModel):
    """How much of the work a tab has: its steps, the revision of its guesses, and its open video."""

    steps: int = Field(0, ge=0)
    revision: int = -1
    video: int | None = Field(None, ge=0)


class _Edit(_Seen):
    step: Step


class _Stretch(BaseModel):
    video: int = Field(ge=0)
    start: float = Field(ge=0, allow_inf_nan=False)
    end: float = Field(ge=0, allow_inf_nan=False)
    label: str = Field("", max_length=1000)
    subject: str = Field("", max_length=1000)


class _Text(BaseModel):
    text: str = Field(max_length=1000)


class _Export(BaseModel):
    bins: float | None = Field(None, gt=0, allow_inf_nan=False)


class _Nothing(BaseModel):
    pass


class Guard:
    """Lets a request through only if it has the token, names this server, and comes from no other site.

    The Host header is what stops a web page whose name has been pointed at this machine.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token, self.host = app, token.encode(), f"{HOST}:{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        token = scope["path"].lstrip("/").partition("/")[0].encode(errors="replace")
        is_ours = headers.getlist("host") == [self.host] and all(
            origin == f"http://{self.host}" for origin in headers.getlist("origin")
        )
        refusal = PlainTextResponse("Open the whole address that runner annotate printed.", 403)
        app = self.app if is_ours and secrets.compare_digest(token, self.token) else refusal
        await app(scope, receive, send_with_headers)


def make_app(workspace: Workspace, token: str, port: int) -> ASGIApp:
    """The app of a server at `HOST` and `port`. Any request may say `?rater=NAME`."""

    def desk_of(request: Request) -> Desk:
        return workspace.desk(request.query_params.get("rater"))

    def page(request: Request) -> Response:
        return HTMLResponse(page_html(desk_of(request).opening(), served=True))

    def video(request: Request) -> Response:
        entries, number = workspace.library.entries, request.path_params["number"]
        media = entries[number].media if number < len(entries) else None
        if not media or not media.file or not media.file.is_file():
            raise HTTPException(404)
        if request.url.path.endswith("/frames"):
            return JSONResponse(media.frames)
        return FileResponse(
            media.file, media_type=f"video/{'webm' if media.file.suffix.lower() == '.webm' else 'mp4'}"
        )

    def exported(request: Request) -> Response:
        if (
            not (file := desk_of(request).results.files.get(request.path_params["name"]))
            or not file.is_file()
        ):
            raise HTTPException(404)
        return FileResponse(file, filename=file.name)

    def call(
        form: type[BaseModel], answer: Callable[[Desk, Any], object]
    ) -> Callable[..., Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            body = bytearray()
            async for part in request.stream():
                body += part
                if len(body) > _LARGEST_REQUEST:
                    raise HTTPException(413, "The request is too large.")
            return await run_in_threadpool(
                lambda: JSONResponse(answer(desk_of(request), form.model_validate_json(body)))
            )

        return endpoint

    calls = {
        "news": call(_Seen, lambda desk, seen: desk.news(seen.steps, seen.revision, seen.video)),
        "step": call(_Edit, lambda desk, edit: desk.rater.append(edit.step, edit.steps)),
        "rater": call(_Text, lambda _, name: workspace.desk(name.text, create=True).rater.name),
        "teach": call(_Nothing, lambda desk, _: desk.learner.teach()),
        "similar": call(_Stretch, lambda desk, mark: desk.searches.similar(**mark.model_dump())),
        "search": call(_Text, lambda desk, query: desk.searches.in_words(query.text)),
        "sample": call(_Nothing, lambda *_: workspace.draw_sample()),
        "agreement": call(_Nothing, lambda desk, _: desk.results.agreement()),
        "export": call(_Export, lambda desk, wanted: desk.results.export(wanted.bins)),
        "clip": call(_Stretch, lambda desk, part: desk.results.clip(part.video, part.start, part.end)),
    }
    routes = [
        Route("/", page),
        Route("/videos/{number:int}", video),
        Route("/videos/{number:int}/frames", video),
        Route("/exported/{name}", exported),
        *(Route(f"/{name}", endpoint, methods=["POST"]) for name, endpoint in calls.items()),
    ]
    handlers = dict.fromkeys((UserError, ValidationError, Outdated, OSError), _explain)
    return Guard(
        Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers), token, port
    )


def _explain(request: Request, error: Exception) -> Response:
    """An error as a sentence for the page to show."""
    if isinstance(error, Outdated):
        return PlainTextResponse("another tab had just made a change. Please do it again", 409)
    if isinstance(error, OSError):
        return PlainTextResponse(f"the project's folder can't be written to: {error.strerror}", 507)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return PlainTextResponse(printable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}"), 400)
    return PlainTextResponse(printable(error, lines=True), 400)
