"""Installs a package from conda-forge: `fetch_program.py SPEC FOLDER`."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def fetch(spec: str, prefix: str) -> None:
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(fetch(*sys.argv[1:]))
# rattler's threads can crash an interpreter that shuts down straight after their work.
os._exit(0)
