"""An existing xpctl server. It takes an experiment once and whole, so the run is collected here until it ends."""

import hashlib
import http.client
import json
import math
import time
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from .._values.config import config_sha1
from ..delivery.signatures import SendReceipt
from ..errors import ReportingError, describe
from ..records import to_float
from ..runs.run import Run
from .model import FINISHED, RUNNING, Event, Experiment
from .old_format import LISTS, legacy_config, numbers_of
from .store import CHANGING, ExperimentSink, StoreUnreachable, events_after

_SECONDS = 20.0
_WAITS = (0.25, 0.75, 2.0)


class XpctlServer(ExperimentSink):
    """The server at `host`, which gets the experiment in `publish`."""

    pause = 60.0  # nobody sees a STEP before the end

    def __init__(self, host: str) -> None:
        super().__init__()
        try:
            url = urlsplit(host if "://" in host else f"http://{host}")
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.username is None
        except ValueError:
            valid = False
        if not valid or not host.isascii() or not host.isprintable() or " " in host:
            raise ReportingError("host must be an xpctl server's address with no login, such as http://box:5310/v2.")
        self._url = url._replace(path=url.path.rstrip("/") or "/v2", query="", fragment="")
        self.name = f"the xpctl server at {self._url.geturl()}"
        self._eid: str | None = None  # the server gives its own
        self._experiment: Experiment | None = None

    def check(self, task: str) -> None:
        if "/" in task or task in (".", ".."):
            raise ReportingError(f"The task {task!r} can't be part of an xpctl server's address. Choose another.")

    def get(self, task: str, eid: str) -> Experiment | None:
        return self._experiment

    def put(self, experiment: Experiment) -> None:
        self._experiment = experiment

    def apply(self, change: Experiment, expected: int) -> None:
        assert self._experiment is not None
        fields = {name: getattr(change, name) for name in CHANGING}
        self.update(change.task, change.eid, **fields, events=events_after(change, self._experiment.events))

    def publish(self, run: Run | None) -> str | None:
        """Post the experiment, unless the run's folder says that the server has it. An earlier post is withdrawn."""
        experiment = self._experiment
        assert experiment is not None
        if experiment.status == RUNNING:
            self.remarks.append("a server takes a run only when it has ended, so nothing was sent.")
            return None
        body = json.dumps(self._body(experiment)).encode()
        digest, task = hashlib.sha256(body).hexdigest(), quote(experiment.task, safe="")
        if run is None:
            self._eid = self._request("POST", f"/put/{task}", body)
            return self._eid
        receipt = SendReceipt(run, self.name)
        earlier = receipt.fields.get("eid")
        if receipt.fields.get("digest") == digest:
            self._eid = earlier if receipt.is_own else None
            return self._eid
        self._eid = self._request("POST", f"/put/{task}", body)
        receipt.save(eid=self._eid, digest=digest)
        if earlier and receipt.is_own:
            self._withdraw(task, earlier)
        elif earlier:
            self.remarks.append(
                f"the run says that it was posted before, as {earlier[:100]}, but that does not carry your signature, "
                "so nothing was deleted. If it is the same run, delete it yourself."
            )
        return self._eid

    def update(self, task: str, eid: str, **fields: Any) -> None:
        self._experiment = self._experiment and replace(self._experiment, **fields)

    def set_model(self, task: str, eid: str, location: str) -> None:
        if self._eid is not None:
            query = urlencode({"prop": "checkpoint", "value": location})
            self._request("GET", f"/update/{quote(task, safe='')}/{quote(self._eid, safe='')}/?{query}")

    def close(self) -> None:
        self._experiment = None

    def _withdraw(self, task: str, eid: str) -> None:
        try:
            self._request("GET", f"/delete/{task}/{quote(eid, safe='')}")
        except ReportingError as error:
            self.remarks.append(f"the run's earlier experiment, {eid}, is still there; delete it. {error}")

    def _body(self, experiment: Experiment) -> dict[str, Any]:
        config = legacy_config(experiment.config)
        body = {"task": experiment.task, "config": json.dumps(config)}
        body |= {"username": experiment.username, "hostname": experiment.hostname}
        if experiment.status != FINISHED:  # the server has no field for it
            body["label"] = f"{experiment.label} [{experiment.status}]"
        elif "label" in experiment.progress.get("given", ()):
            body["label"] = experiment.label
        if config_sha1(config) != experiment.sha1:
            body["sha1"] = experiment.sha1
        lists = {name: [event for event in experiment.events if event.phase == phase] for phase, name in LISTS.items()}
        if any(
            event.phase not in LISTS or numbers_of(event).keys() != event.metrics.keys() for event in experiment.events
        ):
            self.remarks.append(
                "a server takes only numbers, with plain names, of the phases Train, Valid and Test. "
                "The rest was left out or renamed, and is whole in the run's own files."
            )
        if any(event.tick % 1 for event in experiment.events):
            self.remarks.append("a server takes only whole ticks, so fractional ones were rounded down.")
        return {**body, **{name: _results(events) for name, events in lists.items()}}

    def _request(self, method: str, path: str, body: bytes | None = None) -> str:
        """The message of a successful reply. Only connecting is tried again, since a request may have landed."""
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        try:
            with closing(kind(self._url.netloc, timeout=_SECONDS)) as connection:
                for wait in _WAITS:
                    with suppress(ConnectionError):
                        connection.connect()
                        break
                    time.sleep(wait)
                connection.request(method, self._url.path + path, body, headers)
                response = connection.getresponse()
                text = response.read(1 << 20).decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            raise StoreUnreachable(f"{self.name} does not answer: {describe(error)}") from None
        with suppress(ValueError, KeyError, TypeError):
            reply = json.loads(text)
            if response.status == 200 and reply["response_type"] == "success":
                return str(reply["message"])
        raise ReportingError(f"{self.name} answered {response.status}: {' '.join(text.split())[:200]}")


def _results(events: list[Event]) -> list[dict[str, Any]]:
    """A result for each metric of each tick. The server joins a tick's results, and needs the same metrics in all."""
    ticks: dict[int, tuple[Event, dict[str, Any]]] = {}
    for event in events:
        ticks.setdefault(math.floor(event.tick), (event, {}))[1].update(numbers_of(event))
    names = dict.fromkeys(name for _, numbers in ticks.values() for name in numbers)
    return [
        {"metric": name, "value": to_float(numbers.get(name, math.nan))}
        | {"tick_type": event.tick_type, "tick": math.floor(event.tick), "phase": event.phase}
        for event, numbers in ticks.values()
        for name in names
    ]
