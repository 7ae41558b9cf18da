"""The server of `reporting ui`. It may run on a login node, where every user can reach loopback.

It has one address, under any path, so that a proxy may add a prefix or strip one. A GET gives the page, or with `file`
an item of a run's media. A POST asks a question. Each needs the token, which is in the URL and not in a cookie: a
browser would send a cookie to every port of the host, and so to other users' servers.
"""

import errno
import hmac
import ipaddress
import json
import secrets
import socket
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from ..errors import MALFORMED, ReportingError
from .following import Following
from .media import media_file
from .page import document, packed
from .questions import answer

USUAL_PORT = 7117
_PORTS_TRIED = 50
_LONGEST_QUESTION = 1 << 20  # bytes
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """Listens from the start, so that `url` can be opened before `serve` is called.

    Without a `port` it takes the first free one from USUAL_PORT. `proxies` are further names that `Host` may have.
    """

    def __init__(self, following: Following, host: str, port: int | None, proxies: Iterable[str]) -> None:
        self._following, self._catalog = following, following.catalog
        self._socket = _listening(host, port)
        self._token = secrets.token_hex(24)
        self._page, self._policy = document()
        address, port = self._socket.getsockname()[:2]
        name = socket.gethostname() if address in ("0.0.0.0", "::") else host
        self.is_on_loopback = ipaddress.ip_address(address).is_loopback
        self._hosts = {*_LOOPBACK, name.lower(), *map(_host_in, proxies)} - {None}
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{port}/?token={self._token}"

    def serve(self) -> None:
        """Serve until a signal ends it."""
        options: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False, "server_header": False}
        config = uvicorn.Config(self, log_level="error", access_log=False, timeout_graceful_shutdown=1, **options)
        uvicorn.Server(config).run([self._socket])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if refusal := self._refusal(request):
            response: Response = PlainTextResponse(refusal, 403)
        elif request.method == "POST":
            response = await self._answer(request)
        elif request.method not in ("GET", "HEAD"):
            response = PlainTextResponse("The dashboard only reads.", 405)
        elif "file" in request.query_params:
            response = await run_in_threadpool(self._file, request)
        else:
            response = HTMLResponse(
                self._page, 200, {"Content-Security-Policy": f"{self._policy}; frame-ancestors 'none'"}
            )
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)

    def _refusal(self, request: Request) -> str | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if _host_in(host) not in {*self._hosts, request.scope["server"][0]}:
            return "This server has another name. Behind a proxy, start it with --allow-host and the proxy's name."
        # A proxy may have changed Host. Then Sec-Fetch-Site decides, which no page can forge.
        if origin and origin.partition("://")[2] != host and request.headers.get("sec-fetch-site") != "same-origin":
            return "Only the dashboard's own page may ask."
        if not hmac.compare_digest(
            request.query_params.get("token", "").encode(errors="replace"), self._token.encode()
        ):
            return "The token is missing, or is that of an earlier start. Open the URL that `reporting ui` printed."
        return None

    async def _answer(self, request: Request) -> Response:
        try:
            if int(request.headers["content-length"]) > _LONGEST_QUESTION:
                return PlainTextResponse("The question is too long.", 413)
            question = json.loads(await request.body())
            subject, options = list(question["subject"]), dict(question["options"])
        except (*MALFORMED, ClientDisconnect):
            return PlainTextResponse("A question is JSON with a subject and options.", 400)

        def content() -> bytes:
            if subject[:1] == ["news"]:
                self._following.attend()
            return packed(answer(self._catalog, subject, options))

        return Response(await run_in_threadpool(content), media_type="application/octet-stream")

    def _file(self, request: Request) -> Response:
        """Serve an item of media. Its file name is its content's hash, so the browser may cache it."""
        try:
            item = media_file(self._catalog[int(request.query_params["run"])], request.query_params["file"])
            headers = {"Cache-Control": "private, max-age=86400, immutable"}
            return Response(item.read_bytes(), 200, headers, item.mime_type)
        except (ReportingError, LookupError, ValueError):
            return PlainTextResponse("The run has no such media.", 404)


def _host_in(authority: str) -> str | None:
    try:
        return urlsplit(authority if "://" in authority else f"//{authority}").hostname
    except ValueError:
        return None


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED) if port is None else [port]:
        try:
            listener = socket.create_server((host, each), family=family)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a small answer waits for 40 ms
            return listener
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise ReportingError(
                    f"Cannot listen on {host}, port {each}: {cause}. Check --host and --port."
                ) from None
    raise ReportingError(
        f"Port {each} is in use, perhaps by another `reporting ui`. Give another --port, or 0 for any."
    )
