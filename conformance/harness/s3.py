"""SeaweedFS as an S3 store, with one bucket."""

import json
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import tools
from harness.policies import Json
from harness.process import LOOPBACK, free_ports, serve, wait_until

WEED = tools.TOOLS / "seaweedfs/env/bin/weed"
BUCKET, KEY_ID, SECRET_KEY = "results", "gateway", "s3-secret-key"
SERVICES = ("master", "volume", "filer", "s3")


@contextmanager
def start(folder: Path) -> Iterator[Json]:
    """Gives a `[results]` section. It has keys, so the gateway looks for none elsewhere."""
    names = [f"{service}.{port}" for service in SERVICES for port in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    keys = [{"accessKey": KEY_ID, "secretKey": SECRET_KEY}]
    account = {"name": KEY_ID, "credentials": keys, "actions": ["Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [account]}))
    command = [
        *("env", "-C", str(folder), str(WEED), "server", "-dir=.", f"-ip={LOOPBACK}"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32"),
        *("-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]

    def is_writable() -> bool:
        # It makes the bucket, and is too large for the filer to keep without a volume.
        url = f"http://{LOOPBACK}:{ports['filer.port']}/buckets/{BUCKET}/probe"
        try:
            request = urllib.request.Request(url, b"x" * 100_000, method="PUT")
            urllib.request.urlopen(request, timeout=30).close()
        except OSError:
            return False
        return True

    with serve(command, ports["s3.port"], folder / "weed.log"):
        wait_until(is_writable, "SeaweedFS to take a write", seconds=120, pause=0.2)
        endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
        s3 = {"endpoint": endpoint, "access_key_id": KEY_ID, "secret_access_key": SECRET_KEY}
        yield {"url": f"s3://{BUCKET}/lakegate", "s3": s3}
