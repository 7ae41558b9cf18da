"""Histograms and norms of a torch model's weights and gradients."""

import functools
import math
import weakref
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from reporting import Histogram, Reporter, ReportingError

__all__ = ["Watcher", "watch"]

# Nothing is attached to a model, so it pickles, copies and compiles as before, and is freed as before.
_watchers: "weakref.WeakKeyDictionary[Any, list[Watcher]]" = weakref.WeakKeyDictionary()


def watch(reporter: Reporter, model: Any, every: int = 100, *, prefix: str = "") -> "Watcher":
    """Report a model's weights and gradients, as its optimizer sees them, as Train STEPs.

    Each parameter gives the histograms `weights/NAME` and `gradients/NAME`, and the L2 norms `weight_norm/NAME` and
    `gradient_norm/NAME`. `weight_norm/total` and `gradient_norm/total` are those of the whole model.

    Args:
        reporter: Where to report. The watch ends with its run.
        model: A `torch.nn.Module`. Parameters that need no gradient are left out.
        every: The number of optimizer steps between reports.
        prefix: Goes before each NAME and `total`, to tell several models apart, as in "generator.".
    """
    if not hasattr(model, "named_parameters"):
        raise ReportingError(f"watch(reporter, model) needs a torch.nn.Module, not {type(model).__name__}.")
    if isinstance(every, bool) or not isinstance(every, int) or every < 1:
        raise ReportingError(f"every must be a whole number of optimizer steps from 1, not {every!r}.")
    _listen_to_optimizers()
    watcher = Watcher(reporter, model, every, prefix)
    # A notebook's cell may be run again.
    _watchers[model] = [other for other in _watchers.get(model, []) if other._reporter is not reporter] + [watcher]
    return watcher


class Watcher:
    """What `watch` returns."""

    def __init__(self, reporter: Reporter, model: Any, every: int, prefix: str) -> None:
        self._reporter = reporter
        self._model = weakref.ref(model)
        self._every = every
        self._prefix = prefix
        # The ids of the model's parameters: those of each optimizer, and those that the present update has stepped.
        self._trained_by: weakref.WeakKeyDictionary[Any, set[int]] = weakref.WeakKeyDictionary()
        self._stepped: list[set[int]] = []
        self._seen_updates = self._seen_rewinds = -1  # the reporter's counts, when they were last looked at
        self._tick = self._since_report = 0
        self._due_after_step = False
        self._stepping: int | None = None  # the optimizer whose step is under way

    def report(self, tick: int | None = None) -> None:
        """Report now, at `tick` or else at the reporter's count of updates. For a loop that has no torch optimizer."""
        if (model := self._model()) is not None and self._reporter.is_writing:
            try:
                values = _measure(model, self._prefix, self._sharded(model))
            except Exception as error:
                self._reporter.run.warn(f"watch cannot read the model's parameters ({error}); training goes on.")
            else:
                self._reporter.extra_step(values, self._reporter.updates if tick is None else tick)

    def remove(self) -> None:
        """Stop watching."""
        if (model := self._model()) is not None:
            _watchers[model] = [other for other in _watchers.get(model, []) if other is not self]

    def _before_step(self, optimizer: Any, gradients_are_ready: bool) -> None:
        if not self._reporter.is_writing:
            return self.remove()
        nested, self._stepping = self._stepping == id(optimizer), id(optimizer)  # a subclass calls its base's step
        if not nested and self._begins_update(optimizer) and self._count_update():
            self._due_after_step = not gradients_are_ready
            if gradients_are_ready:
                self.report(self._tick)
        return None

    def _after_step(self) -> None:
        self._stepping = None
        if self._due_after_step:
            self._due_after_step = False
            self.report(self._tick)

    def _begins_update(self, optimizer: Any) -> bool:
        """Whether this step begins an update. With several optimizers, one lasts until a parameter is stepped again."""
        if optimizer not in self._trained_by:
            own = set()
            if (model := self._model()) is not None:
                own = set(map(id, model.parameters()))
                self._sharded(model)  # warn now: a sharded model's optimizer may hold other tensors
            self._trained_by[optimizer] = own & {
                id(item) for group in optimizer.param_groups for item in group["params"]
            }
        if not (trained := self._trained_by[optimizer]):
            return False
        begins = not self._stepped or any(not trained.isdisjoint(stepped) for stepped in self._stepped)
        self._stepped = [trained] if begins else [*self._stepped, trained]
        return begins

    def _sharded(self, model: Any) -> set[str]:
        """The names of the sharded parameters, with a warning. Gathering them would need a collective call."""
        names = [name for name, tensor in model.named_parameters() if _is_shard(tensor) or _is_shard(tensor.grad)]
        if names:
            self._reporter.run.warn(f"watch leaves out parameters that are sharded over ranks, such as {names[0]}.")
        return set(names)

    def _count_update(self) -> bool:
        """Returns whether a report is due. The tick counts on from the loop's latest, through resumes and rewinds."""
        updates, rewinds = self._reporter.updates, self._reporter.rewind_count
        if rewinds != self._seen_rewinds:
            self._tick, self._since_report = updates, updates % self._every
        elif updates != self._seen_updates:
            self._tick = updates
        self._seen_updates, self._seen_rewinds = updates, rewinds
        self._tick += 1
        self._since_report = (self._since_report + 1) % self._every
        return self._since_report == 0


def _is_shard(tensor: Any) -> bool:
    """Whether `tensor` is one rank's shard: of a DTensor, of FSDP's flat parameter, or under DeepSpeed's ZeRO-3."""
    if hasattr(tensor, "placements"):
        return any(not it.is_replicate() and tensor.device_mesh.size(n) > 1 for n, it in enumerate(tensor.placements))
    return getattr(tensor, "_fsdp_flattened", False) or (
        hasattr(tensor, "ds_numel") and tensor.ds_numel > tensor.numel()
    )


def _measure(model: Any, prefix: str, sharded: set[str]) -> dict[str, Any]:
    trained = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
    parameters = {prefix + name: tensor for name, tensor in trained.items() if name not in sharded}
    gradients = {name: tensor.grad for name, tensor in parameters.items() if tensor.grad is not None}
    values: dict[str, Any] = {}
    for kind, tensors in (("weight", parameters), ("gradient", gradients)):
        histograms = {name: Histogram(_real(tensor)) for name, tensor in tensors.items() if tensor.numel()}
        norms = {name: _norm(histogram.details) for name, histogram in histograms.items() if not histogram.problem}
        if norms and len(norms) == len(histograms) and len(parameters) == len(trained):
            values[f"{kind}_norm/{prefix}total"] = math.sqrt(sum(norm * norm for norm in norms.values()))
        values.update((f"{kind}_norm/{name}", norm) for name, norm in norms.items())
        values.update((f"{kind}s/{name}", histogram) for name, histogram in histograms.items())
    return values


def _real(tensor: Any) -> Any:
    return tensor.detach().abs() if tensor.is_complex() else tensor


def _norm(details: dict[str, float]) -> float:
    """The L2 norm from a histogram's moments, which saves a pass over the tensor and can't overflow half precision."""
    if details["nan"] or details["inf"]:
        return math.nan if details["nan"] else math.inf
    return math.sqrt(details["count"]) * math.hypot(details["mean"], details["std"])


@functools.cache
def _listen_to_optimizers() -> None:
    def before(optimizer: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        # A closure computes the gradients inside the step, and a fused optimizer unscales them there.
        closure = arguments[1] if len(arguments) > 1 else named.get("closure")
        ready = closure is None and getattr(optimizer, "grad_scale", None) is None
        for watcher in _all_watchers():
            watcher._before_step(optimizer, ready)

    def after(*_: Any) -> None:
        for watcher in _all_watchers():
            watcher._after_step()

    # Under torch.compile, they would be traced with the optimizer's step, and anew for each count.
    register_optimizer_step_pre_hook(torch.compiler.disable(before))
    register_optimizer_step_post_hook(torch.compiler.disable(after))


def _all_watchers() -> list[Watcher]:
    return [watcher for watchers in list(_watchers.values()) for watcher in watchers]
