"""A real mongod on loopback."""

import socket
import subprocess
from pathlib import Path

from . import SERVICES, eventually, missing, needs

MONGOD = SERVICES / "mongo" / "bin" / "mongod"


class Mongod:
    """Keeps its port and its data from one `start` to the next."""

    def __init__(self, directory, auth=False):
        needs("pymongo")
        if not MONGOD.exists():
            missing("mongod")
        self._directory = Path(directory)
        self._auth = auth
        self._holder = _hold_port()
        self.port = self._holder.getsockname()[1]
        self.uri = f"mongodb://127.0.0.1:{self.port}"
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()
        self._holder.close()

    def start(self):
        command = [MONGOD, "--bind_ip", "127.0.0.1", "--port", str(self.port), "--dbpath", self._directory]
        command += ["--nounixsocket", "--wiredTigerCacheSizeGB", "1", *["--auth"] * self._auth]
        command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
        with (self._directory / "mongod.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            eventually(self._listens)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self, **options):
        import pymongo

        return pymongo.MongoClient(self.uri, **options)

    def _listens(self):
        assert self.process.poll() is None, (self._directory / "mongod.log").read_text()[-2000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def _hold_port():
    """Bound and not listening: mongod can take the port, nobody else is given it, and without mongod it refuses."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder
