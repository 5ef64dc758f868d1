"""What the tests' programs are built for. FLOPSPY_TARGET chooses; see test_targets.py."""

import platform
import sysconfig
from pathlib import Path


class Native:
    processor = platform.machine()
    prefix = ""
    hardening = "-fcf-protection=full"

    def __init__(self, deps):
        self.libraries = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
        self.openblas = self.libraries / "openblas-pthread/libopenblas.so.0"

    def lapack(self):
        return [self.libraries / "lapack/liblapack.so.3", self.libraries / "blas/libblas.so.3"]

    def flags(self):
        return []

    def command(self, words):
        return words


class Arm(Native):
    """Under qemu-user, where a program cannot start another."""

    processor = "aarch64"
    prefix = "aarch64-linux-gnu-"
    hardening = "-mbranch-protection=standard"

    def __init__(self, deps):
        self.root = deps / "arm64"
        self.libraries = self.root / "usr/lib/aarch64-linux-gnu"
        self.openblas = self.libraries / "openblas-pthread/libopenblas.so.0"
        self.emulator = deps / "qemu/usr/bin/qemu-aarch64-static"

    def flags(self):
        folders = (self.root / "lib/aarch64-linux-gnu", self.libraries, self.libraries / "blas")
        return [f"-Wl,-rpath-link,{folder}" for folder in folders]

    def command(self, words):
        return [self.emulator, "-L", self.root, *words]


class OldGlibc(Native):
    """Programs are linked to glibc 2.28, and name its loader."""

    def __init__(self, deps):
        super().__init__(deps)
        self.root = deps / "glibc-2.28/x86_64-conda-linux-gnu/sysroot"
        self.openblas = deps / "glibc-2.28/lib/libopenblas.so.0"

    def lapack(self):
        """Debian's needs a later glibc."""
        return [self.openblas]

    def flags(self):
        libraries = f"{self.root}/lib64:{self.openblas.parent}"
        return [
            f"--sysroot={self.root}",
            f"-B{self.root}/usr/lib64",
            f"-L{self.root}/lib64",
            f"-L{self.openblas.parent}",
            f"-Wl,--dynamic-linker={self.root}/lib64/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath,{libraries},-rpath-link,{self.libraries}/blas",
            "-ldl",
        ]


class AddressSanitizer(Native):
    """The library is built with a sanitizer, so programs must bring its runtime."""

    def flags(self):
        return ["-fsanitize=address,undefined"]


class ThreadSanitizer(Native):
    def flags(self):
        return ["-fsanitize=thread"]


TARGETS = {
    "native": Native,
    "aarch64": Arm,
    "glibc-2.28": OldGlibc,
    "asan": AddressSanitizer,
    "tsan": ThreadSanitizer,
}
