"""Does a piece of work, and repeats it for some seconds of CPU: share_workloads.py NAME SECONDS"""

from __future__ import annotations

import sys
import time
import warnings
from typing import Callable

import numpy

Work = Callable[[], object]
RANDOM = numpy.random.default_rng(0)


def petsc() -> Work:
    from petsc4py import PETSc

    grid = PETSc.DMDA().create([100, 100], stencil_type="star", stencil_width=1)
    laplacian = grid.createMatrix()
    starts, columns, _ = laplacian.getValuesCSR()
    rows = numpy.repeat(numpy.arange(len(starts) - 1), numpy.diff(starts))
    laplacian.setValuesCSR(starts, columns, numpy.where(rows == columns, 4.0, -1.0))
    laplacian.assemble()
    solution, source = laplacian.createVecs()
    source.set(1)
    solver = PETSc.KSP().create()
    solver.setType("cg")
    solver.setOperators(laplacian)
    solver.setTolerances(rtol=1e-12)
    return lambda: solver.solve(source, solution)


def fit(name: str) -> Work:
    from sklearn import cluster, datasets, linear_model

    warnings.simplefilter("ignore")
    features, labels = datasets.load_digits(return_X_y=True)
    if name == "k-means":
        model = cluster.KMeans(20, n_init=3, random_state=0)
    else:
        model = linear_model.LogisticRegression(solver=name, max_iter=30, random_state=0)
    return lambda: model.fit(features, labels)


def transformer() -> Work:
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(128, 4, 512, batch_first=True), 2)
    optimizer = torch.optim.AdamW(model.parameters())
    inputs = torch.rand(4, 64, 128)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), inputs).backward()
        optimizer.step()

    return step


def blur() -> Work:
    from scipy import ndimage

    image = RANDOM.random((500, 500))
    return lambda: ndimage.gaussian_filter(image, 8)


def fft() -> Work:
    image = RANDOM.random((512, 512))
    return lambda: numpy.fft.ifft2(numpy.fft.fft2(image))


def elementwise() -> Work:
    a, b = RANDOM.random((2, 100_000))
    return lambda: [numpy.sqrt(a * a + b * b) / (1 + a) for _ in range(100)]


WORKLOADS: dict[str, Callable[[], Work]] = {
    "petsc": petsc,
    "saga": lambda: fit("saga"),
    "lbfgs": lambda: fit("lbfgs"),
    "k-means": lambda: fit("k-means"),
    "transformer": transformer,
    "ndimage": blur,
    "fft": fft,
    "elementwise": elementwise,
}

if __name__ == "__main__":
    work = WORKLOADS[sys.argv[1]]()
    end = time.process_time() + float(sys.argv[2])
    work()
    while time.process_time() < end:
        work()
