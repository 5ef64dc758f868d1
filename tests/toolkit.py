"""NVIDIA's real headers and libraries, as PyTorch's wheel brings them, and stand-ins for the calls
that need a device."""

from harness import DEPS, PROGRAMS

CUDA = PROGRAMS / "cuda"
NVIDIA = next(iter((DEPS / "torch").glob("lib/python3*/site-packages/nvidia")), DEPS)
INCLUDE = NVIDIA / "cu13/include"
LIB = NVIDIA / "cu13/lib"
CUDNN = NVIDIA / "cudnn/lib/libcudnn.so.9"
FLAGS = [f"-I{INCLUDE}", f"-I{NVIDIA}/cudnn/include", f"-I{CUDA}"]


def device(shop, *flags):
    """One library in the place of the driver, CUPTI, and the others' compute calls."""
    link = ("-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic-functions")
    return shop.library("libcuda.so.1", CUDA / "device.c", *FLAGS, *link, *flags, prelude=False)


def build(shop, source, *link, how="LINKED"):
    return shop.compile(
        source, *FLAGS, f"-D{how}", "-include", CUDA / "gpu.h", link=[device(shop), *link]
    )
