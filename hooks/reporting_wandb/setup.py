"""What wandb's own settings, and the program's own use of it, mean for the hook."""

import os
import sys
from collections.abc import Callable
from typing import Any

from reporting import ReportingError


def import_wandb() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    if "wandb" not in sys.modules:
        os.environ.pop("WANDB_SERVICE", None)  # a parent process's, which may end before this one has delivered all
    import wandb

    return wandb


def is_set_up_by_program() -> bool:
    """Whether `wandb.init`, `login` or `setup` has run here. Merely importing wandb, as trainers do, is not that."""
    library = getattr(sys.modules.get("wandb.sdk.wandb_setup"), "_singleton", None)
    return library is not None and library.settings_if_loaded is not None


def choose_mode(ambient: Any, mode: str | None, api_key: str | None, warn: Callable[[str], None]) -> str:
    """The option, else what wandb's `ambient` settings say, as after `wandb offline`. Online needs a login."""
    chosen: str = mode or ambient.mode
    if chosen != "online" or api_key or _has_login(ambient):
        return chosen
    if mode or os.environ.get("WANDB_MODE"):
        raise ReportingError("online mode needs an API key. Run `wandb login`, or set WANDB_API_KEY.")
    warn("wandb has no API key, so it logs offline. `wandb sync` uploads the run later.")
    return "offline"


def _has_login(ambient: Any) -> bool:
    """wandb's own search. `wandb.login` makes the same one, but also prints and asks the server."""
    from wandb.sdk.lib import wbauth

    found = wbauth.authenticate_session(host=ambient.base_url, source="reporting", prompt=False, update_session=False)
    return found is not None
