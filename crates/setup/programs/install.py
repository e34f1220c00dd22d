"""Installs pinned conda-forge packages, with nothing but Python to start from, and prints their directories as a PATH.

    python3 install.py ROOT "PACKAGE VERSION PROGRAM..."...

Each package gets ROOT/PACKAGE-VERSION/bin, which holds links to the named programs alone. That directory appears
last and in one step, so an interrupted installation is never taken for a finished one.
"""

import asyncio
import fcntl
import importlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

CHANNEL = "conda-forge"
SOLVER = "py-rattler==0.30.0"


class Pin(NamedTuple):
    package: str
    version: str
    programs: list[str]
    home: Path


def parse(root: Path, line: str) -> Pin:
    package, version, *programs = line.split()
    return Pin(package, version, programs, root / f"{package}-{version}")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def fetch_solver(work: Path) -> None:
    say(f"  fetching the installer, {SOLVER}")
    venv.create(work / "venv", with_pip=True)
    pip = [work / "venv/bin/python", "-m", "pip", "--disable-pip-version-check"]
    if subprocess.run([*pip, "install", "--quiet", "--target", work / "solver", SOLVER], stdout=sys.stderr).returncode:
        raise RuntimeError(f"pip could not install {SOLVER}")
    sys.path.insert(0, str(work / "solver"))


async def install(pins: list[Pin], work: Path) -> None:
    rattler = importlib.import_module("rattler")
    gateway, machine = rattler.Gateway(cache_dir=work / "index"), rattler.VirtualPackage.detect()
    bars = sys.stderr.isatty()
    for number, pin in enumerate(pins, 1):
        say(f"  [{number}/{len(pins)}] {pin.package} {pin.version}")
        records = await rattler.solve([CHANNEL], [f"{pin.package}=={pin.version}"], gateway, virtual_packages=machine)
        shutil.rmtree(pin.home, ignore_errors=True)
        await rattler.install(records, pin.home / "prefix", work / "packages", show_progress=bars)
        if bars:
            say("")  # The last bar does not end its line.
        links = pin.home / "links"
        links.mkdir()
        for program in pin.programs:
            (links / program).symlink_to((pin.home / "prefix/bin" / program).resolve(strict=True))
        links.rename(pin.home / "bin")


def installed(pin: Pin) -> bool:
    return all((pin.home / "bin" / program).exists() for program in pin.programs)


def main(root: Path, lines: list[str]) -> None:
    pins, work = [parse(root, line) for line in lines], root / "work"
    root.mkdir(parents=True, exist_ok=True)
    with (root / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if missing := [pin for pin in pins if not installed(pin)]:
            say(f"Installing from {CHANNEL} into {root}, once:")
            shutil.rmtree(work, ignore_errors=True)
            try:
                fetch_solver(work)
                asyncio.run(install(missing, work))
            finally:
                shutil.rmtree(work, ignore_errors=True)
    print(os.pathsep.join(str(pin.home / "bin") for pin in pins))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).absolute(), sys.argv[2:])
    except Exception as error:
        sys.exit(f"  {error}")
