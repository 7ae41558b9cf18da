"""visdom's HTTP protocol, as servers 0.2.4 and 0.3.1 speak it.

Its own client has no read timeout, prints a traceback for each call while the server is down, and sends two requests
for each point.
"""

import hashlib
import html
import http.client
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import orjson

from reporting import HookUnavailable, LoginRefused, Refused, ReportingError, error_for_status

Points = Sequence[tuple[int, float, float]]

_DEFAULT_PORTS = {"http": 80, "https": 443, "": 8097}
_FIRST_TRY_TIMEOUT = 0.5  # training waits for this one


class Server:
    """One connection to a visdom server, for one environment. A window is known by its title.

    Each trace that is drawn keeps the name of its `owner`.
    """

    def __init__(
        self,
        url: str,
        base_url: str,
        environment: str,
        username: str | None,
        password: str | None,
        timeout: float,
        owner: str,
    ) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            kind = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}[parts.scheme]
            port = parts.port or _DEFAULT_PORTS[parts.scheme if "://" in url else ""]
            if not parts.hostname:
                raise ValueError
            self._connection = kind(parts.hostname, port, timeout=timeout)
        except (ValueError, KeyError, http.client.InvalidURL):
            raise ReportingError(f"server must be a URL such as http://localhost:8097, not {url!r}.") from None
        self._base = "".join(f"/{quote(unquote(part))}" for part in f"{parts.path}/{base_url}".split("/") if part)
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._base}"
        self._username = username or unquote(parts.username or "")
        self._password = password or unquote(parts.password or "")
        if bool(self._username) != bool(self._password):
            raise ReportingError("a login needs both username and password. Give the other too.")
        # Escaped as visdom 0.3.1 does, since the name becomes a file's name on the server.
        self._environment = environment.strip().translate(str.maketrans("/\\\n\r", "__--"))
        self._timeout = timeout
        self._cookie = ""
        self.connections = 0
        self._owner = owner

    def try_login(self) -> None:
        self._connection.timeout = min(self._timeout, _FIRST_TRY_TIMEOUT)
        try:
            self.has_window("")
        except LoginRefused:
            raise
        except HookUnavailable:
            pass  # a server that is down is no mistake, and the first heartbeat says so
        finally:
            self.close()
            self._connection.timeout = self._timeout

    def has_window(self, title: str) -> bool:
        answer = self._post("win_exists", {"eid": self._environment, "win": _window_id(title)})
        if answer not in (b"true", b"false"):
            raise HookUnavailable(f"{self._url} does not answer as visdom does; check server and base_url")
        return answer == b"true"

    def trace_owners(self, title: str) -> dict[str, str | None]:
        """The `owner` of each trace in a window, by the trace's name."""
        if not self.has_window(title):
            return {}
        answer = self._post("win_data", {"eid": self._environment, "win": _window_id(title)})
        try:
            return {html.unescape(line["name"]): line.get("meta") for line in json.loads(answer)["content"]["data"]}
        except (ValueError, LookupError, TypeError):
            return {}

    def append(self, title: str, trace: str, points: Points) -> None:
        """Add points. The same request makes a missing window, so runs that start together don't undo each other."""
        shown = html.escape(title, quote=False)  # plots interpret tags; a pane's own bar does not
        layout = {"title": {"text": shown}, "showlegend": True, "legend": {"orientation": "h", "y": -0.15}}
        layout["margin"] = {"l": 50, "r": 20, "t": 50, "b": 40}
        self._update(title, trace, points, append=True, layout=layout, opts={"title": title})

    def replace(self, title: str, trace: str, points: Points) -> None:
        if not points:
            if self.has_window(title):
                self._update(title, trace, points, delete=True, data=[])
        elif self._update(title, trace, points, append=False) == b"win does not exist":
            self.append(title, trace, points)

    def show(self, key: str, title: str, pane: dict[str, Any]) -> None:
        """Make or overwrite the window for `key`."""
        opts = {**pane.get("opts", {}), "title": title}
        self._post("events", {"eid": self._environment, "win": _window_id(key), "layout": {}, **pane, "opts": opts})

    def remove(self, key: str) -> None:
        if self.has_window(key):
            self._post("close", {"eid": self._environment, "win": _window_id(key)})

    def has_tables(self) -> bool:
        """Whether the server has table windows. 0.3.1 does, and a health route; 0.2.4 answers that with its page."""
        return self._exchange("health", None)[1].startswith(b"{")

    def save(self) -> None:
        self._post("save", {"data": [self._environment]})

    def close(self) -> None:
        self._connection.close()

    def _update(self, title: str, trace: str, points: Points, **more: Any) -> bytes:
        name = html.escape(trace, quote=False)
        # orjson writes NaN and inf as null, which is a gap in the line. With markers, a lone point shows.
        line = {"type": "scatter", "mode": "lines+markers", "marker": {"size": 3}, "name": name, "meta": self._owner}
        data = [{**line, "x": [point[1] for point in points], "y": [point[2] for point in points]}]
        body = {"eid": self._environment, "win": _window_id(title), "name": name, "data": data, **more}
        status, answer = self._exchange("update", body)
        if status == 500:  # 0.2.4 does not make a missing environment here
            self._post(f"env/{quote(self._environment)}", {"eid": self._environment})
        return answer if status == 200 else self._post("update", body)

    def _post(self, route: str, body: dict[str, Any]) -> bytes:
        status, answer = self._exchange(route, body)
        if status in (400, 401) and not answer:  # either version's answer for "not logged in"
            self._log_in()
            status, answer = self._exchange(route, body)
        if status != 200:
            error = error_for_status(status, text := f"{self._url}/{route} answers with status {status}")
            # Only these two routes carry data that the server could refuse.
            is_misdirected = isinstance(error, Refused) and route not in ("events", "update")
            raise HookUnavailable(f"{text}; check server and base_url") if is_misdirected or status == 404 else error
        return answer

    def _log_in(self) -> None:
        if not self._username:
            raise LoginRefused(f"{self._url} asks for a login; give username and password")
        digest = hashlib.sha256(self._password.encode()).hexdigest()
        status, _ = self._exchange("", {"username": self._username, "password": digest})
        if status in (400, 401, 403):
            raise LoginRefused(f"{self._url} refuses the login of '{self._username}'; check username and password")

    def _exchange(self, route: str, body: dict[str, Any] | None) -> tuple[int, bytes]:
        self.connections += self._connection.sock is None
        headers = {"Content-Type": "application/json", **({"Cookie": self._cookie} if self._cookie else {})}
        try:
            method, data = ("GET", None) if body is None else ("POST", orjson.dumps(body))
            self._connection.request(method, f"{self._base}/{route}", data, headers)
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise HookUnavailable(f"{self._url}: {getattr(error, 'strerror', None) or error}") from None
        if cookies := response.headers.get_all("Set-Cookie"):
            self._cookie = "; ".join(cookie.partition(";")[0] for cookie in cookies)
        return response.status, answer


def _window_id(title: str) -> str:
    """A window's id: the same in every run, and safe in the page whatever the title holds."""
    return "reporting_" + hashlib.sha1(title.encode(), usedforsecurity=False).hexdigest()[:16]
