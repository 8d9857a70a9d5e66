"""Loci for which susier_answers.json holds the PIPs of susieR 0.16.5.

They are made with NumPy's legacy generator, whose stream never changes.
"""

import numpy as np

SETTINGS = {
    "fixed": {"L": 3, "effect_variance": 0.05, "residual_variance": 0.9, "background_ratio": 0},
    "learned": {"L": 5, "background_ratio": 0},
    "whitened": {
        "L": 3,
        "effect_variance": 0.05,
        "residual_variance": 0.9,
        "background_ratio": 1e-3,
    },
}


def locus():
    rng = np.random.RandomState(7)
    X = rng.normal(size=(300, 40))
    for j in range(1, 40):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(0.19) * X[:, j]
    return X, 0.3 * X[:, 5] - 0.25 * X[:, 22] + 0.15 * X[:, 33] + rng.normal(size=300)
