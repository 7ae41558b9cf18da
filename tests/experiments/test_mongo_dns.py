"""A mongodb+srv address, with a name server of the test's own."""

import socket
import threading
from contextlib import closing

import pytest

from reporting import Reporter, ReportingError
from support import eventually, needs

needs("pymongo", "dns")
OPTIONS = {"xpctl": {"cred": "mongodb+srv://cluster.db.test"}}


@pytest.fixture
def name_server(monkeypatch):
    """Call it with the code that answers every question, or with None for a server that stays silent."""
    import dns.message
    import dns.rcode
    import dns.resolver

    def answer(listener, code):
        while (question := listener.recvfrom(4096))[0]:
            response = dns.message.make_response(dns.message.from_wire(question[0]))
            if code:
                response.set_rcode(dns.rcode.from_text(code))
                listener.sendto(response.to_wire(), question[1])

    with closing(socket.socket(type=socket.SOCK_DGRAM)) as listener:
        listener.bind(("127.0.0.1", 0))
        resolver = dns.resolver.Resolver(configure=False)
        resolver.port, resolver.nameservers = listener.getsockname()[1], ["127.0.0.1"]
        monkeypatch.setattr(dns.resolver, "default_resolver", resolver)
        threads = []

        def start(code):
            threads.append(threading.Thread(target=answer, args=(listener, code), daemon=True))
            threads[0].start()

        yield start
        listener.sendto(b"", listener.getsockname())
        threads[0].join()


@pytest.mark.parametrize("code", ["SERVFAIL", None])
def test_a_dns_outage_is_an_outage(name_server, code, caplog):
    name_server(code)
    with Reporter(["xpctl"], options=OPTIONS, timeout=1) as reporter:
        reporter.step({"acc": 1}, 1, "Valid")
        eventually(lambda: "does not answer" in caplog.text)
    assert "reporting replay" in caplog.text


def test_a_name_that_does_not_exist_is_a_mistake(name_server):
    name_server("NXDOMAIN")
    with pytest.raises(ReportingError, match="does not exist"):
        Reporter(["xpctl"], options=OPTIONS)
