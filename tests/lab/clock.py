"""Sets the wall clock of the product's process alone, through a small library that is loaded into it."""

import struct
import subprocess
from pathlib import Path

SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

static int (*real)(clockid_t, struct timespec *);
static volatile int64_t *offset;

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!offset) {
        real = dlsym(RTLD_NEXT, "clock_gettime");
        offset = mmap(0, sizeof *offset, PROT_READ, MAP_SHARED, open(OFFSET_FILE, O_RDONLY | O_CLOEXEC), 0);
    }
    int failed = real(clock, time);
    if (!failed && clock == CLOCK_REALTIME) time->tv_sec += *offset;
    return failed;
}
"""


class Clock:
    """Give `env` to the product. The lab's certificates are new, so its clock must not be set behind the real one."""

    def __init__(self, home: Path) -> None:
        self._offset, library = home / "clock-offset", home / "clock.so"
        self._offset.write_bytes(bytes(8))
        build = ["cc", "-shared", "-fPIC", f'-DOFFSET_FILE="{self._offset}"', "-o", str(library), "-x", "c", "-", "-ldl"]
        subprocess.run(build, input=SOURCE, text=True, check=True)
        self.env = {"LD_PRELOAD": str(library)}

    def set_ahead(self, seconds: int) -> None:
        with self._offset.open("r+b") as file:
            file.write(struct.pack("q", seconds))
