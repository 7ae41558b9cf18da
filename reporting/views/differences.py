"""What `reporting diff` says, as sections for a terminal or a page, and as plain data."""

import shlex
from dataclasses import asdict, dataclass
from typing import Any

from .._text.messages import counted, printable
from .._text.tables import TextColumn
from ..analysis.differences import Differences, Pairs
from ..display import format_tick
from .cells import json_cell, param_text, told_apart


@dataclass
class Section:
    """A `title`, and below it some `text`, a `table` or a `patch`. All are printable."""

    title: str
    text: str = ""
    table: list[TextColumn] | None = None
    patch: str = ""


def sections(found: Differences, with_code: bool = True) -> list[Section]:
    """The differences as sections. Without `with_code`, files with uncommitted changes are only named."""
    names = {"a": printable(found.a), "b": printable(found.b)}
    process = {
        key: {side: shlex.join(value) if key == "command" else value or "none" for side, value in pair.items()}
        for key, pair in found.process.items()
    }
    files = {name: dict.fromkeys(pair, "changed") for name, pair in found.changes.items()}
    tables = {"settings": found.settings, "process": process, "uncommitted changes": files, "packages": found.packages}
    result = [Section("Curves", _curves_text(found))]
    for title, pairs in tables.items():
        if pairs is files and with_code:
            for side, name in names.items():
                if patch := "".join(pair.get(side, "") for pair in found.changes.values()):
                    lines = (printable(line.expandtabs(4)) for line in patch.splitlines())
                    result.append(Section(f"Uncommitted changes of {name}", patch="\n".join(lines)))
        elif pairs:
            result.append(Section(title.capitalize(), table=side_by_side(pairs, names)))
    same = [title for title, pairs in tables.items() if not pairs and title not in found.unknown]
    lists = {
        "The same": ", ".join(same).replace("process", "commit, command, host"),
        "Not recorded": ", ".join(found.unknown),
    }
    result += [Section(title, text) for title, text in lists.items() if text]
    return result


def as_object(found: Differences) -> dict[str, Any]:
    parting = found.parting and {**asdict(found.parting), "a": found.parting.before, "b": found.parting.after}
    return asdict(found) | {"parting": parting and {k: v for k, v in parting.items() if k not in ("before", "after")}}


def side_by_side(pairs: Pairs, names: dict[str, str], heading: str = "") -> list[TextColumn]:
    """A row for each key, and a column for each side, under its name."""
    columns = [TextColumn(heading, list(map(printable, pairs))), *(TextColumn(name, []) for name in names.values())]
    for pair in pairs.values():
        text = json_cell if len(set(map(type, pair.values()))) > 1 else param_text  # so that "1" is not 1
        for column, side in zip(columns[1:], names, strict=True):
            column.cells.append(text(pair[side]) if side in pair else "(not set)")
    return columns


def _curves_text(found: Differences) -> str:
    if (parting := found.parting) is None:
        return f"the same at all {counted(found.compared, 'shared point')}" if found.compared else "no point in common"
    a, b = told_apart(parting.before, parting.after)
    place, metric = format_tick(parting.tick_type, parting.tick), printable(f"{parting.phase}/{parting.metric}")
    agreed = (
        f"after {counted(found.compared - 1, 'equal point')}" if found.compared > 1 else "the first that they share"
    )
    return f"part at {place}, {agreed}: {metric} is {a} in {printable(found.a)}, and {b} in {printable(found.b)}"
