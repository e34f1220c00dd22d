"""Child processes, ports and waiting."""

import errno
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_reservations: list[socket.socket] = []


def free_port() -> int:
    """A loopback port below the ephemeral range, so that no client socket takes it first.

    A port is reserved for the life of this process by an abstract socket named after it, so that no other worker
    picks it before its server listens, or while that server is restarted.
    """
    while True:
        port = 10000 + int.from_bytes(os.urandom(2), "big") % 20000
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0trueup-lab-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            reservation.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            _reservations.append(reservation)
            return port


def until(probe: Callable[[], T], what: str, timeout: float = 40, every: float = 0.1) -> T:
    """The probe's first truthy answer."""
    deadline = time.monotonic() + timeout
    while not (answer := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"after {timeout:g} s, still waiting for: {what}")
        time.sleep(every)
    return answer


def stays(probe: Callable[[], object], what: str, seconds: float = 4) -> None:
    """Fail as soon as the probe stops being truthy."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe(), f"did not hold: {what}"
        time.sleep(0.1)


class Process:
    """A child in a process group of its own, logging to a file."""

    def __init__(self, argv: list[str], log: Path, env: dict[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as out:
            self.child = subprocess.Popen(
                argv,
                env={**os.environ, **(env or {})},
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            tail = self.log.read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{self.log.stem} exited with {self.child.returncode}:\n{tail}")

    def send(self, number: signal.Signals) -> None:
        try:
            os.killpg(self.child.pid, number)
        except ProcessLookupError:
            pass

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.child.wait()

    def family(self) -> list[int]:
        """This process and its living descendants."""
        found, queue = [], [self.child.pid]
        while queue:
            pid = queue.pop()
            found.append(pid)
            try:
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    queue += map(int, children.read_text().split())
            except OSError:
                pass
        return found

    def memory_mb(self, part: str = "Pss") -> float:
        """Proportional set size of the family: pages shared between processes count once. `Pss_Anon` leaves files out."""
        total = 0
        for pid in self.family():
            try:
                lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            except OSError:
                continue
            total += sum(int(line.split()[1]) for line in lines if line.startswith(f"{part}:"))
        return total / 1024

    def cpu_seconds(self) -> float:
        """CPU time of the family, finished children included."""
        ticks = 0
        for pid in self.family():
            try:
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            except OSError:
                continue
            ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")
