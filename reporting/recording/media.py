"""Gives a run its media store when the first media comes, so that a job of plain numbers loads none of that code."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .session import Session

if TYPE_CHECKING:
    from ..media import MediaValue
    from ..media.store import MediaStore


class RunMedia:
    """The media store of one session, from its first use to the session's end."""

    def __init__(self) -> None:
        self._stores: list[MediaStore] = []  # two only if threads race to make the first

    def resume(self, session: Session) -> None:
        if os.path.isdir(session.run.dir / "media"):
            self._store(session).resume()

    def save(self, session: Session, media: Mapping[str, "MediaValue"]) -> dict[str, Any]:
        if not media:
            return {}
        if not os.path.isdir(session.run.dir):  # moved or deleted since the last heartbeat
            session.folder.check()
        return self._store(session).save(media)

    @contextmanager
    def ending(self, started: float, timeout: float) -> Iterator[None]:
        """Around the hooks' end. Compression goes first, for a hook that copies files, for half the time at most."""
        stores, self._stores = self._stores, []
        try:
            for store in stores:
                store.catch_up(started + timeout / 2)
        finally:
            yield
        for store in stores:
            store.close(started + timeout)

    def _store(self, session: Session) -> "MediaStore":
        if not self._stores:
            from ..media.store import MediaStore

            self._stores.append(MediaStore(lambda: session.run.dir))
        return self._stores[0]
