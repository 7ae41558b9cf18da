"""A run's attempts: how each begins, takes the run over and ends, and how they are read back.

An attempt is one process's opening of a run. `run.json` holds the latest: its key `attempt` has the number, and the
facts that differ from the run's. Until the attempt trains, `before` keeps how the run had ended. The next attempt saves
this one as `attempts/<n>/attempt.json`.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._os.files import read_inside, replace_inside
from .._text.messages import warn
from .._values.config import dotted
from .._values.json_safe import strict
from ..errors import MALFORMED
from ..journal.scanning import last_time, other_lines, records_between
from ..journal.state import State
from .repair import right_fields
from .run import ATTEMPT_FIELDS, Attempt, attempt_file, glance_at_journal, latest_attempt

Info = dict[str, Any]

TRAINING_FACTS = ("argv", "git_commit", "user", "config", "sha1", "fingerprints", "initial")
"""What a run has from its latest attempt that trained, besides its ending."""

_ATTEMPT_FILE = "attempt.json"
_EVALUATIONS = ("Valid", "Test", "Export")
_LATEST_HEARTBEAT = 10.0  # seconds; a later record is another writer's
_INDEX_MARK_LAG = 0.1  # seconds within which a mark that only indexes the journal follows its record


def is_training(phase: str, state: State) -> bool:
    """Whether a record of `phase` is one of training. In a run without "Train", the program's own phases are."""
    return phase == "Train" or (phase not in _EVALUATIONS and all(each != "Train" for each, _ in state.ticks))


def own_facts(info: Info) -> Info:
    """The dict with the latest attempt's `TRAINING_FACTS`: `info["attempt"]` until it takes over, then `info`."""
    return info["attempt"] if "config" in (info.get("attempt") or {}) else info


def take_over(info: Info, *, status: bool = True) -> None:
    """Make the latest attempt's facts the run's. With `status`, its ending will be the run's too."""
    if (own := own_facts(info)) is not info:
        if own["sha1"] != info["sha1"] and (changed := _changed_keys(info, own)):
            warn(f"the config has changed since the run '{info['name']}' last ran ({changed}); the new one is used.")
        for key in TRAINING_FACTS:
            _put(info, key, own.pop(key, None))
    if status and info.pop("before", None):
        _put(info, "error", info["attempt"].pop("error", None))


def end_attempt(info: Info, status: str, ended: float | None, error: Info | None = None) -> None:
    """Note how the latest attempt has ended. If it has not taken the run over, the run ends as it had before."""
    own = info["attempt"] if info.get("before") else info
    if error := own.get("error") or error:  # another rank's came first
        status, own["error"] = "failed", error
    own.update(status=status, ended=ended)
    if own is not info:
        own.setdefault("host", info["host"])
        info.update(info["before"])


def note_rank_errors(info: Info, entries: list[Info]) -> bool:
    """If the inbox's `entries` say that another rank has raised, the attempt fails, however rank 0 ends.

    The first error is kept, as the cause of the rest. Returns whether there was one.
    """
    own = info["attempt"] if info.get("before") else info
    told = (entry for entry in entries if entry["kind"] == "error" and entry.get("started") == info["started"])
    if error := next(filter(None, (right_fields(entry).get("error") for entry in told)), None):
        own["error"] = own.get("error") or error
        if info["status"] != "running":
            own["status"] = "failed"
    return bool(error)


def archive(directory: Path, info: Info, heartbeat: float) -> int:
    """Save the attempt that a resume is about to follow, and return its number."""
    attempts = [latest_attempt(info)] if info.get("attempt") else _from_the_journal(directory, info)
    _estimate_end(directory, attempts[-1], heartbeat)
    for attempt in attempts:
        with suppress(OSError):
            data = json.dumps(strict(attempt), indent=2).encode()
            replace_inside(directory, attempt_file(attempt["number"], _ATTEMPT_FILE), [data, b"\n"])
    return int(attempts[-1]["number"])


def read_attempts(directory: Path, info: Info, heartbeat: float) -> list[Attempt]:
    """The run's attempts, oldest first. Any without a file, as in an earlier release, are read from the journal."""
    if not info.get("attempt"):
        found = _from_the_journal(directory, info)
    else:
        found = [latest_attempt(info)]
        while found[0]["number"] > 1 and (saved := _saved(directory, found[0]["number"] - 1)):
            found.insert(0, saved)
        if found[0]["number"] > 1:
            found[:0] = _from_the_journal(directory, info)[:-1][: found[0]["number"] - 1]
    _estimate_end(directory, found[-1], heartbeat)
    ends = [*(each["first_seq"] - 1 for each in found[1:]), None]
    return [Attempt(directory, each, end) for each, end in zip(found, ends, strict=True)]


def _estimate_end(directory: Path, attempt: Info, heartbeat: float) -> None:
    """Set a killed attempt's `ended` to its last `heartbeat`, or to a record made shortly after that."""
    if attempt["ended"] is None and attempt["status"] != "running":
        attempt["ended"] = beat = max(attempt["started"], heartbeat)
        with suppress(OSError), glance_at_journal(directory) as journal:
            if beat < (last := last_time(journal, journal.current_state().seq) or 0) < beat + _LATEST_HEARTBEAT:
                attempt["ended"] = last


def _changed_keys(was: Info, now: Info) -> str:
    old, new = (dotted(strict(each["config"])) for each in (was, now))  # as run.json holds an infinity
    secrets = [
        key for key, digits in (was.get("fingerprints") or {}).items() if (now["fingerprints"] or {}).get(key) != digits
    ]
    return ", ".join(sorted({*secrets, *(key for key in {*old, *new} if old.get(key) != new.get(key))}))


def _put(info: Info, key: str, value: Any) -> None:
    info[key] = value
    if value is None and key != "git_commit":
        del info[key]


def _saved(directory: Path, number: int) -> Info | None:
    with suppress(OSError, *MALFORMED):
        saved = right_fields(dict(json.loads(read_inside(directory, attempt_file(number, _ATTEMPT_FILE)))))
        if saved.keys() >= set(ATTEMPT_FIELDS) and saved["number"] == number:
            return saved
    return None


def _from_the_journal(directory: Path, info: Info) -> list[Info]:
    """The attempts, from the line that each start leaves in the journal. Earlier ones have the status "unknown"."""
    unknown = {"number": 0, "host": "", "user": "", "argv": [], "git_commit": None, "config": {}, "error": None}
    attempts: list[Info] = []
    with suppress(OSError), glance_at_journal(directory) as journal:
        for data in other_lines(journal, 0, journal.whole_size()):
            with suppress(*MALFORMED):
                line = json.loads(data) if data.startswith((b'{"kind":"mark"', b'{"kind":"start"')) else {}
                seq, at = int(line["seq"]), float(line["time"])
                # The first release wrote the same line at a start and after each megabyte.
                if "run" in line or ("check" not in line and at - (last_time(journal, seq) or 0) > _INDEX_MARK_LAG):
                    told = right_fields(dict(line.get("run", {})))
                    facts = {**unknown, "started": at, **told, **told.get("attempt", {})}
                    attempts.append({**facts, "status": "unknown", "error": None, "first_seq": seq + 1})
        first_seq = attempts.pop()["first_seq"] if attempts else 1
        attempts.append({**latest_attempt(info), "first_seq": first_seq})
        for attempt, later in zip(attempts, [*attempts[1:], None], strict=True):
            last_seq = later["first_seq"] - 1 if later else journal.current_state().seq
            records = records_between(journal, attempt["first_seq"], last_seq)
            attempt["trained"] = any(record.phase == "Train" for record in records)
            if later:
                attempt["ended"] = max(attempt["started"], last_time(journal, last_seq) or 0)
    attempts = attempts or [latest_attempt(info)]
    return [{**{key: each.get(key) for key in ATTEMPT_FIELDS}, "number": n} for n, each in enumerate(attempts, 1)]
