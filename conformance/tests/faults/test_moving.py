"""A Thrift session over HTTP is sought while it moves from one replica to another."""

import signal
import time
from contextlib import ExitStack, closing

import sites

from harness.hub import SECRET
from harness.process import LOOPBACK, free_ports
from harness.relay import Relay
from harness.sessions import ThriftOverHttp, answer


def test_it_is_found_on_a_replica_that_had_already_said_no(spare, tmp_path_factory, meanwhile):
    engine, (holding, taking, seeking) = spare[0], free_ports(3)

    def replica(port, *peers):
        cluster = {
            "secret": SECRET,
            "address": f"{LOOPBACK}:{port}",
            "peers": [f"{LOOPBACK}:{peer}" for peer in peers],
            "limits": {"timeout": "60s"},
        }
        folder = tmp_path_factory.mktemp("replica")
        return stack.enter_context(sites.start([engine], folder, cluster=cluster, hive={}))

    def log_in(lakegate):
        return ThriftOverHttp(lakegate.ports[engine.name]["http"], "owner", "owner-token")

    with ExitStack() as stack:
        slow = stack.enter_context(closing(Relay(holding)))
        slow.flowing.clear()
        replica(taking)
        holder, seeker = replica(holding, taking), replica(seeking, slow.port, taking)
        # As if it had moved once already: its handle names no process that is left.
        handle, session = log_in(holder).handle, log_in(seeker)
        session.handle.guid, session.handle.secret = handle.guid, bytes(len(handle.secret))

        script = engine.script()
        asking = meanwhile(answer, session, script.sql)
        # Time for the taker to say no. Were it too short, the test would pass without a race.
        time.sleep(0.5)
        holder.server.process.send_signal(signal.SIGTERM)
        assert holder.server.process.wait(30) == 0
        slow.cut_all()
        slow.refusing = True
        slow.flowing.set()
        assert (asking.result(30).error, asking.result().rows) == (None, script.rows())
