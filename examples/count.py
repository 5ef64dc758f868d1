"""Counts a block, with regions and joblib's workers. Needs NumPy and scikit-learn."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

import flopspy

x = np.random.default_rng(0).normal(size=(2000, 200))

with flopspy.count() as counted:
    with flopspy.region("whiten"):
        x = np.linalg.solve(np.linalg.cholesky(x.T @ x), x.T).T
    with flopspy.region("validate"):
        cross_val_score(Ridge(), x, x[:, 0], n_jobs=2)

print(f"{counted.total_flops:,} FLOPs")
print(counted.report())
