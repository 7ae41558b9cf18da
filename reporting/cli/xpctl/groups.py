"""Which experiments make one row of `results`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._text.masking import mask
from ..._values.config import dotted, hashed_part
from ...analysis.grouping import group_by_params
from ...experiments.model import Experiment
from ..output import remark
from .database import NamedDatabase

_OWN_COLUMNS = ("dataset", "sha1", "num_exps", "metrics")


@dataclass(slots=True)
class ConfigGroup:
    """The `runs` of one config on a `dataset`, oldest first. `params` are its values of the keys that differ."""

    dataset: str
    sha1: str
    runs: list[Experiment] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)


def grouped_by_sha1(experiments: list[Experiment]) -> list[ConfigGroup]:
    groups: dict[tuple[str, str], ConfigGroup] = {}
    for each in experiments:
        if (key := (each.dataset, each.sha1)) not in groups:
            groups[key] = ConfigGroup(*key)
        groups[key].runs.append(each)
    return list(groups.values())


def grouped_ignoring(
    database: NamedDatabase, experiments: list[Experiment], ignored: Sequence[str]
) -> list[ConfigGroup]:
    """As `reporting compare` groups runs. A group goes by the stored sha1 of its oldest run."""
    one_of_each = {each.sha1: each for each in experiments}
    configs = {sha1: dotted(mask(hashed_part(database.whole(each).config))) for sha1, each in one_of_each.items()}
    params = [configs[each.sha1] | {"dataset": each.dataset} for each in experiments]
    grouping = group_by_params(params, ignored, by=["dataset"])
    if keys := ",".join(grouping.doubtful):
        remark(f"Experiments that differ in {keys} are kept apart. If they are repeats, add --ignore {keys}.")
    headings = {key: f"config.{key}" if key in _OWN_COLUMNS else key for key in grouping.keys if key != "dataset"}
    groups = []
    for places in grouping.members:
        runs = [experiments[place] for place in places]
        own = {heading: grouping.params[places[0]].get(key) for key, heading in headings.items()}
        groups.append(ConfigGroup(runs[0].dataset, runs[0].sha1, runs, own))
    if len(groups) < len(one_of_each):
        remark(f"A row joins the configs that differ in {', '.join(grouping.over)}, under the sha1 of its oldest run.")
    return groups
