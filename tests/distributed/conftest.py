import socket
import sys

import pytest

import support


@pytest.fixture(scope="session")
def free_port():
    def free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return free_port


@pytest.fixture(scope="session")
def torchrun(free_port, gloo_env):
    support.needs("torch")

    def torchrun(size, *job, cwd=None):
        command = ["env", *(f"{name}={value}" for name, value in gloo_env.items())]
        command += [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", size]
        result = support.run([*command, "--master-addr", "127.0.0.1", "--master-port", free_port(), *job], cwd=cwd)
        assert result.returncode == 0, result.stderr
        return result

    return torchrun
