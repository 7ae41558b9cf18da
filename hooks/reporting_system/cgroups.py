"""The limits that a container or a scheduler sets on Linux, of which psutil knows nothing."""

import math
from contextlib import suppress
from pathlib import Path, PurePosixPath

# A group's files for its limit and its use, and the line of memory.stat with the cache that can be dropped.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
_UNREADABLE = (OSError, ValueError, LookupError, ZeroDivisionError)


class Cgroups:
    """The groups of the process whose folder in /proc is `process`, of version 1 or 2, and those above them."""

    def __init__(self, process: Path) -> None:
        self._memory_groups: list[Path] = []
        self._cpu_groups: list[Path] = []
        with suppress(*_UNREADABLE):
            self._memory_groups, self._cpu_groups = _groups(process, "memory"), _groups(process, "cpu")

    def memory(self, machine_total: int) -> tuple[int, int] | None:
        """The bytes that the group with the least limit uses, and that limit. None if the machine has less."""
        found, least = None, machine_total
        for group in self._memory_groups:
            for limit_file, use_file, cache in _MEMORY_FILES:
                with suppress(*_UNREADABLE):  # as where the limit is "max"
                    if 0 < (limit := int((group / limit_file).read_text())) <= least:
                        stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                        used = int((group / use_file).read_text()) - int(stat.get(cache, 0))
                        found, least = (max(0, used), limit), limit
        return found

    def cpu_limit(self) -> float:
        """The least quota, in cores; infinite if there is none."""
        quotas = []
        for group in self._cpu_groups:
            for files in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
                with suppress(*_UNREADABLE):
                    quota, period = (int(word) for name in files for word in (group / name).read_text().split())
                    quotas.append(quota / period)
        return min((quota for quota in quotas if quota > 0), default=math.inf)


def _groups(process: Path, controller: str) -> list[Path]:
    """The folders of the process's group and of its ancestors, as far up as they are mounted."""
    paths = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), PurePosixPath(path)))
    is_version_1 = controller in paths  # both versions can be mounted, but a controller is in only one
    own = paths[controller if is_version_1 else ""]
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        fields = line.split()
        root, mount_point, kind, options = fields[3], fields[4], fields[fields.index("-") + 1], fields[-1].split(",")
        has_controller = kind == "cgroup" and controller in options if is_version_1 else kind == "cgroup2"
        if has_controller and own.is_relative_to(root):
            below = own.relative_to(root)
            return [Path(mount_point, group) for group in (below, *below.parents)]
    return []
