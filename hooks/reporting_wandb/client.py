"""wandb's client: how it is set up, whether it has a login, and what its errors mean."""

import base64
import os
import re
import sys
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from reporting import HookUnavailable, LoginRefused, Refused, ReportingError, error_for_status, meaning_of

_SECONDS_TO_CHECK = 5.0


def import_wandb() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    if "wandb" not in sys.modules:
        os.environ.pop("WANDB_SERVICE", None)  # a parent's service may end before this process has delivered all
    import wandb

    return wandb


def is_set_up_by_program() -> bool:
    """Whether `wandb.init`, `login` or `setup` has run here. Merely importing wandb, as trainers do, is not that."""
    library = getattr(sys.modules.get("wandb.sdk.wandb_setup"), "_singleton", None)
    return library is not None and library.settings_if_loaded is not None


def choose_mode(ambient: Any, mode: str | None, api_key: str | None, warn: Callable[[str], None]) -> str:
    """The mode: the option, else that of wandb's `ambient` settings, as after `wandb offline`. Online needs a login."""
    chosen: str = mode or ambient.mode
    if chosen != "online" or api_key or _login(ambient):
        return chosen
    if mode or os.environ.get("WANDB_MODE"):
        raise ReportingError("online mode needs an API key. Run `wandb login`, or set WANDB_API_KEY.")
    warn("wandb has no API key, so it logs offline. `wandb sync` uploads the run later.")
    return "offline"


def check_key(ambient: Any, api_key: str | None) -> None:
    """Raise LoginRefused if the server says so. wandb's own check can't tell that from a server that is down."""
    if key := api_key or getattr(_login(ambient), "api_key", None):
        login = base64.b64encode(f"api:{key}".encode()).decode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{ambient.base_url}/graphql", b'{"query": "{viewer {id}}"}', headers)
        request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            urllib.request.urlopen(request, timeout=_SECONDS_TO_CHECK).close()
        except Exception as error:
            if isinstance(meaning_of(error), LoginRefused):
                raise LoginRefused(f"{ambient.base_url} rejects the API key. Run `wandb login --relogin`.") from None


def init_error(wandb: Any, error: Exception) -> HookUnavailable | Refused:
    """What an error of `wandb.init` means. Only its text has the server's status."""
    text = str(error).partition("\n")[0]
    if status := re.search(r"\b(?:error|HTTP) ([45]\d\d)\b", text):
        return error_for_status(int(status[1]), text)
    if isinstance(error, wandb.errors.AuthenticationError):
        return LoginRefused(text)
    return Refused(text) if isinstance(error, wandb.errors.UsageError) else HookUnavailable(text)


def upload_failure(session: Any) -> str | None:
    """Why wandb has stopped uploading, if it has. It then goes on without an error, and says so only in its log."""
    with suppress(OSError), open(session.settings.log_internal, errors="replace") as log:
        for line in log:
            if found := re.search(r"filestream: fatal error: (?:filestream: )?(.{0,200}?)(?: url=|\")", line):
                return found[1]
    return None


def escaped(config: Any) -> Any:
    """`config` with each leading `wandb-artifact://` defused, or wandb would try to fetch that artifact."""
    if isinstance(config, dict):
        return {key: escaped(value) for key, value in config.items()}
    if isinstance(config, list):
        return [escaped(item) for item in config]
    return re.sub("^wandb-artifact://", "wandb-artifact: ", config) if isinstance(config, str) else config


def _login(ambient: Any) -> Any:
    """The login that wandb finds, if any. `wandb.login` searches likewise, but also prints and asks the server."""
    from wandb.sdk.lib import wbauth

    return wbauth.authenticate_session(host=ambient.base_url, source="reporting", prompt=False, update_session=False)
