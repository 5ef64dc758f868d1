"""Iterates until a budget is spent, and goes on with the result. Needs NumPy."""

import numpy as np

import flopspy

matrix = np.random.default_rng(0).uniform(size=(500, 500))
vector = np.ones(500)

try:
    with flopspy.flop_budget(1e8):
        while True:
            vector = matrix @ vector
            vector /= vector.max()
except flopspy.FLOPBudgetExceeded as error:
    print(f"Stopped by {error.operation} at {error.current:,} FLOPs")

print(f"The largest eigenvalue is {(matrix @ vector).max():.1f}")
