"""Several hosts on one machine: network namespaces, joined by a bridge that is in a namespace too."""

import os
import shutil
import signal
import time
from contextlib import suppress

import pytest

from support import missing, run


class Host:
    """A namespace whose only link, `eth0`, leads to the other hosts. `command` runs a program there, under `name`."""

    def __init__(self, namespace, name, address):
        self.namespace, self.name, self.address = namespace, name, address
        rename = f'hostname {name}; exec "$@"'
        self.command = ["ip", "netns", "exec", namespace, "unshare", "--uts", "sh", "-c", rename, "sh"]

    def power_off(self):
        """The link goes first, so that no process says goodbye. All in the namespace were started by this test."""
        run(["ip", "-n", self.namespace, "link", "set", "eth0", "down"])
        while pids := run(["ip", "netns", "pids", self.namespace]).stdout.split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            time.sleep(0.05)


def _ip(words):
    result = run(["ip", *words.split()])
    assert result.returncode == 0, result.stderr


@pytest.fixture
def new_host():
    """`new_host(name)` adds a host to a network that has no way out."""
    switch, hosts = f"reporting-{os.urandom(4).hex()}", []
    if not shutil.which("ip") or run(["ip", "netns", "add", switch]).returncode:
        missing("iproute2, with the right to make network namespaces,")

    def add(name):
        number = len(hosts) + 1
        hosts.append(host := Host(f"{switch}-{name}", name, f"10.77.0.{number}"))
        _ip(f"netns add {host.namespace}")
        _ip(f"-n {switch} link add port{number} type veth peer name eth0 netns {host.namespace}")
        _ip(f"-n {switch} link set port{number} master bridge0 up")
        for words in (f"address add {host.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            _ip(f"-n {host.namespace} {words}")
        return host

    try:
        _ip(f"-n {switch} link add bridge0 up type bridge")
        yield add
    finally:
        for host in hosts:
            host.power_off()
            run(["ip", "netns", "delete", host.namespace])
        run(["ip", "netns", "delete", switch])
