"""A hook's options: each source is read into a layer, and the layers are merged by precedence and typed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._text.masking import MASK, declare_secrets, mask
from .._text.messages import warn
from .._values.config import plain_data
from .._values.paths import local_path
from ..errors import ReportingError, closest, suggestion
from ..registry.discovery import BUILT_IN, PREFIX, PluginSource, available, canonical_name, locate, warn_of_shadow
from ..registry.plugin import REQUIRED, Option, Plugin, load_plugin
from .arguments import FlagValues
from .documents import Document, origin_of, read_document
from .options import takes_bare_flag, takes_list, typed

SECTION = "reporting_hooks"
DEFAULT_SETTINGS = "mead-settings.json"
COMMAND_LINE = "the command line"
COMMON_OPTIONS = {
    "module": Option(str | None, None),
    "enabled": Option(bool, True),
    "inline": Option(bool, False),
    "own_process": Option(bool | None, None),
}


@dataclass
class Layer:
    """One source of options, by hook."""

    origin: str
    hooks: dict[str, dict[str, Any]]


def default_settings() -> str | None:
    if os.environ.get("REPORTING_SETTINGS", "").strip():
        return "$REPORTING_SETTINGS"
    return DEFAULT_SETTINGS if os.path.exists(DEFAULT_SETTINGS) else None


def settings_layer(settings: Document | None) -> Layer:
    """The options in `settings`, else in $REPORTING_SETTINGS, else in the working directory's settings file."""
    if settings is None and (settings := default_settings()) is None:
        return Layer("settings", {})
    origin = origin_of(settings, "settings=")
    content = read_document(settings, "settings", untyped=True)
    for key in map(str, content):
        if SECTION not in content and key.lower() != "reporting" and closest(key, [SECTION]):
            raise ReportingError(f"{origin} has the key '{key}'. Did you mean '{SECTION}'?")
        if isinstance(content.get(key), Mapping) and canonical_name(key) in (*BUILT_IN, "reporting"):
            warn(f"'{key}' in {origin} has no effect. Hook options go under '{SECTION}'; check the indentation.")
    layer = layer_of(origin, content.get(SECTION))
    for name in layer.hooks:  # a shared file may well name a plugin that this machine lacks
        if name not in BUILT_IN and closest(name, BUILT_IN) and "module" not in layer.hooks[name] and not locate(name):
            warn(f"{origin} has options for '{name}', which is not a known hook.{suggestion(name, BUILT_IN)}")
    return layer


def layer_of(origin: str, sections: Any) -> Layer:
    """`sections`, a mapping of options for each hook, with canonical names. `origin` names it in messages."""
    shape = 'a mapping of options for each hook, as in {"visdom": {"name": "main"}}'
    if not isinstance(sections, Mapping | None):
        raise ReportingError(f"Hook options in {origin} must be {shape}.")
    layer = Layer(origin, {})
    for hook, options in (sections or {}).items():
        if not isinstance(options, Mapping | None):
            raise ReportingError(f"'{hook}' in {origin} holds a single value or a list. It must be {shape}.")
        section = layer.hooks.setdefault(canonical_name(str(hook)), {})
        for key, value in (options or {}).items():
            if section.setdefault(str(key).replace("-", "_"), value) not in [value]:  # NaN equals nothing
                raise ReportingError(
                    f"{origin} gives the option '{key}' of '{hook}' twice, spelled two ways. Keep one."
                )
    return layer


@dataclass
class HookPlan:
    """An active hook with the options that were given for it, each typed and with its origin."""

    plugin: Plugin
    given: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)  # the text that any source gives for its `secret_options`

    @property
    def name(self) -> str:
        return self.plugin.name

    @property
    def options(self) -> dict[str, Any]:
        """The given options that the hook itself takes, without the common ones such as `enabled`."""
        return {key: value for key, value in self.given.items() if key not in COMMON_OPTIONS}

    def masked(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """`options` as plain data with this hook's secrets masked, fit to be stored or shown."""
        secret = [key for key in self.plugin.secret_options if options.get(key)]
        hidden = {key: [MASK] if isinstance(options[key], list) else MASK for key in secret}
        return {**mask(plain_data(options)), **hidden}

    @property
    def inline(self) -> bool:
        return bool(self.given.get("inline", self.plugin.inline))

    @property
    def own_process(self) -> bool:
        """Whether the hook runs in the companion process, which has to find it by its name."""
        if (asked := self.given.get("own_process")) is not None:
            return bool(asked)
        if self.plugin.origin.source == PluginSource.OBJECT or self.given.get("inline"):
            return False
        return self.plugin.own_process() if callable(self.plugin.own_process) else self.plugin.own_process


def plan_hook(
    name: str, layers: Sequence[Layer], modules: Sequence[str] = (), plugin: Plugin | None = None
) -> HookPlan | None:
    """One hook's plan from `layers`, weakest first. None if it is not enabled."""
    chosen = {key: (value, layer.origin) for layer in layers for key, value in layer.hooks.get(name, {}).items()}
    common = {key: _typed(name, key, *chosen[key], option) for key, option in COMMON_OPTIONS.items() if key in chosen}
    if not common.get("enabled", True):
        return None
    plugin = plugin or _find(name, common.get("module"), modules)
    plugin.check_requirements()
    plan = HookPlan(plugin)
    for value in (layer.hooks.get(name, {}).get(key) for layer in layers for key in plugin.secret_options):
        plan.secrets += [str(item) for item in (value if isinstance(value, (list, tuple)) else [value]) if item]
    declare_secrets(plan.secrets)
    known = {**plugin.options, **COMMON_OPTIONS}
    for key, (value, origin) in chosen.items():
        if key not in known and not plugin.takes_any_option:
            raise ReportingError(
                f"The hook '{name}' has no option '{key}' (from {origin}).{suggestion(key, known)} "
                f"It takes: {', '.join(known)}."
            )
        plan.given[key] = _typed(name, key, value, origin, known.get(key, Option(Any, None)))
        plan.origins[key] = origin
        # A built-in hook's `*_dir` is text, since it is relative to another folder. A plugin's may be a URL.
        if plugin.is_built_in and key.endswith("_dir") and isinstance(plan.given[key], str):
            local_path(plan.given[key], f"The option '{key}' of the hook '{name}'")
    for key, option in plugin.options.items():
        if option.default is REQUIRED and key not in plan.given:
            raise ReportingError(f"The hook '{name}' needs the option '{key}'. Give it as --{name}:{key} VALUE.")
    if common.get("own_process") and common.get("inline"):
        raise ReportingError(f"The hook '{name}' has both inline and own_process. Keep one.")
    if common.get("own_process") and plugin.origin.source == PluginSource.OBJECT:
        raise ReportingError(
            f"The hook '{name}' is given as an object, and only a hook that is found by name can have "
            f"own_process. Put it in {PREFIX}{name}.py, and give its name."
        )
    plan.masked(plan.given)  # registers these secrets, so that later messages mask them
    return plan


def check_inactive(active: Iterable[str], layers: Sequence[Layer], modules: Sequence[str] = ()) -> None:
    """Warn of options for a hook that is not active, and raise for those of an unknown hook."""
    for layer in layers:
        for name, options in layer.hooks.items():
            if name in active or not options:
                continue
            if "module" not in options and not locate(name, None, modules):
                raise _unknown(name, modules, f" (its options are in {layer.origin})", active)
            only_enabled = options.keys() == {"enabled"}
            if not only_enabled or _typed(name, "enabled", options["enabled"], layer.origin, COMMON_OPTIONS["enabled"]):
                warn(
                    f"'{name}' is not active, so its options in {layer.origin} have no effect. Add --reporting {name}."
                )


def _find(name: str, module: str | None, modules: Sequence[str]) -> Plugin:
    location = locate(name, module, modules)
    if location is None:
        raise _unknown(name, modules)
    warn_of_shadow(name, location)
    return load_plugin(name, location)


def _unknown(name: str, modules: Sequence[str], where: str = "", also: Iterable[str] = ()) -> ReportingError:
    known = sorted({*available(modules), *also})
    if (bare := name.removesuffix(".py").removeprefix(PREFIX)) != name:
        return ReportingError(f"There is no hook '{name}'{where}. The hook in {PREFIX}{bare}.py is named '{bare}'.")
    return ReportingError(
        f"There is no hook '{name}'{where}.{suggestion(name, known)} Available: {', '.join(known)}. "
        f"A plugin goes in {PREFIX}{name}.py, in the working directory or on sys.path."
    )


def _typed(hook: str, key: str, value: Any, origin: str, option: Option) -> Any:
    if origin == COMMAND_LINE:
        value = _flag_value(f"--{hook}:{key}", value, option)
    if value is None and option.default is not REQUIRED:
        return option.default
    try:
        return typed(value, option.kind)
    except ValueError as error:
        shown = mask(plain_data(value), key)
        raise ReportingError(
            f"The option '{key}' of the hook '{hook}' takes {error}, and {origin} gives {shown!r}."
        ) from None


def _flag_value(flag: str, values: FlagValues, option: Option) -> Any:
    """A repeated flag makes a list where the hook takes one; else the last wins."""
    if values[-1] is None:
        if not takes_bare_flag(option.kind):
            raise ReportingError(f"{flag} needs a value. Write {flag}=VALUE if the value starts with a dash.")
        return True
    return values if len(values) > 1 and takes_list(option.kind) else values[-1]
