"""What a run's trace is called in each window, so that it never replaces that of another run with the same name."""

from reporting import Run

from .server import Server


class TraceNames:
    """A trace has its run's name; or, where another run's trace has that, the end of its id too."""

    def __init__(self, server: Server, run: Run) -> None:
        self._server = server
        self._run = run
        self._names: dict[str, str] = {}

    def in_window(self, title: str) -> str:
        if title not in self._names:
            self._names[title] = self._choose(self._server.trace_owners(title))
        return self._names[title]

    def _choose(self, owners: dict[str, str | None]) -> str:
        run = self._run
        distinct = f"{run.name} ({run.id[-4:]})"
        if distinct in owners:
            return distinct
        owner = owners.get(run.name, run.id)
        # A trace that names no owner is from an earlier version, and may be this run's own.
        if owner == run.id or (owner is None and run.resumed and not run.info.get("copy_of")):
            return run.name
        run.warn(f"visdom has curves of another run called '{run.name}', so this one's are called '{distinct}'.")
        return distinct
