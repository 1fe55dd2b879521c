"""Where `tools.sh` put the programs."""

import os
from pathlib import Path

TOOLS = Path(os.environ["LAKEGATE_TOOLS"])
DEBIAN = TOOLS / "debian"
MYSQL = TOOLS / "mysql/env/bin"
GO_CLIENT = TOOLS / "go/client"
JAVA_CLASSPATH = f"{TOOLS}/java:{TOOLS}/java/*"
NODE_CLIENT = TOOLS / "node/client.mjs"


def debian(program: str) -> list[str]:
    """The command for an unpacked Debian program, such as `bin/mariadb`."""
    libraries = ":".join(str(folder) for folder in DEBIAN.glob("**/lib/*-linux-gnu"))
    (plugins,) = DEBIAN.glob("usr/lib/*/libmariadb3/plugin")
    return [
        "env",
        f"LD_LIBRARY_PATH={libraries}",
        f"MARIADB_PLUGIN_DIR={plugins}",
        f"LUA_PATH={DEBIAN}/usr/share/sysbench/?.lua;;",
        str(DEBIAN / "usr" / program),
    ]
