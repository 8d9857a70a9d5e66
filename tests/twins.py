"""Slow and obvious versions of the algorithms, person by person, and other things to compare to."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, null_space, solve_triangular
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

import susiemix_ppl as smx


def reduced(X, y, covariates=None):
    """X and y in an orthonormal basis of what the intercept and covariates leave."""
    design = np.column_stack([np.ones(len(y))] + ([] if covariates is None else [covariates]))
    basis = null_space(design.T)
    X = basis.T @ X
    return X / np.sqrt((X**2).sum(axis=0) / (len(y) - 1)), basis.T @ y


def dense_susie(X, y, prior, sweeps=200):
    """SuSiE on data whitened by the n × n Cholesky factor. Returns alpha and mu."""
    factor = cholesky(np.eye(len(y)) + prior.background_ratio * X @ X.T, lower=True)
    X, y = solve_triangular(factor, X, lower=True), solve_triangular(factor, y, lower=True)
    squares, variance = (X**2).sum(axis=0), prior.effect_variance
    alpha, mu = np.zeros((2, prior.L, X.shape[1]))
    for _, effect in product(range(sweeps), range(prior.L)):
        alpha[effect] = 0
        estimate = X.T @ (y - X @ (alpha * mu).sum(axis=0)) / squares
        error = prior.residual_variance / squares
        lbf = norm.logpdf(estimate, 0, np.sqrt(error + variance))
        alpha[effect] = softmax(lbf - norm.logpdf(estimate, 0, np.sqrt(error)))
        mu[effect] = estimate * variance / (variance + error)
    return alpha, mu


def dense_elbo(X, y, fit, residual, ratio):
    """The ELBO at other variances, up to a term that does not depend on them."""
    covariance = residual * (np.eye(len(y)) + ratio * X @ X.T)
    G = X.T @ np.linalg.solve(covariance, X)
    own = fit.residual_variance * (np.eye(len(y)) + fit.background_ratio * X @ X.T)
    precision = np.diagonal(X.T @ np.linalg.solve(own, X))
    spread = fit.effect_variances[:, None] / (1 + fit.effect_variances[:, None] * precision)
    means, squares = fit.alpha * fit.mu, fit.alpha * (fit.mu**2 + spread)
    penalty = squares.sum(axis=0) @ np.diagonal(G) - np.sum(means @ G * means)
    return multivariate_normal.logpdf(y, X @ means.sum(axis=0), covariance) - penalty / 2


def brute_force(X, y, prior, weights):
    """PIPs and E[b], from the n × n likelihood of every placement."""
    p = X.shape[1]
    noise = prior.residual_variance * (np.eye(len(y)) + prior.background_ratio * X @ X.T)
    log_weights, inclusions, means = [], [], []
    for placed in map(list, product(range(p), repeat=prior.L)):
        variances = np.bincount(placed, prior.effect_variance, minlength=p)
        covariance = noise + X * variances @ X.T
        density = multivariate_normal.logpdf(y, cov=covariance)
        log_weights.append(density + np.log(weights[placed]).sum())
        inclusions.append(variances > 0)
        means.append(variances * (X.T @ np.linalg.solve(covariance, y)))
    return softmax(log_weights) @ inclusions, softmax(log_weights) @ means


def sufficient(X, y, **options):
    X, y = X - X.mean(axis=0), y - y.mean()
    return smx.SufficientStats(X.T @ X, X.T @ y, y @ y, len(y), **options)


def marginal(X, y):
    """Each variant's beta and standard error."""
    X, y = X - X.mean(axis=0), y - y.mean()
    squares = (X**2).sum(axis=0)
    beta = X.T @ y / squares
    return beta, np.sqrt((y @ y - beta**2 * squares) / (len(y) - 2) / squares)


def z_scores(X, y):
    return np.divide(*marginal(X, y))


def summary(X, y, **options):
    return smx.SummaryStats(z_scores(X, y), np.atleast_2d(np.corrcoef(X.T)), len(y), **options)


def members(result):
    return sorted(sorted(found.indices.tolist()) for found in result.credible_sets)


def true_sets(result, causal):
    return [bool(np.isin(found.indices, causal).any()) for found in result.credible_sets]


def table(path):
    return pd.read_csv(path, sep="\t")


def one_joint_effect(X, y, noise, patterns, background, chances=1):
    """PIPs, and (channel, variant) E[b] of the effect and of the background.

    X has each channel's variants in turn. `patterns` and `background` are between the channels.
    """
    p = X.shape[1] // len(background)
    everywhere, logs, means = np.kron(background, np.eye(p)), [], []
    for variant, pattern in product(np.eye(p), patterns):
        own = np.kron(pattern, np.diag(variant))
        covariance = noise + X @ (own + everywhere) @ X.T
        logs.append(multivariate_normal.logpdf(y, cov=covariance))
        means.append([each @ X.T @ np.linalg.solve(covariance, y) for each in (own, everywhere)])
    weights = softmax(np.reshape(logs, (p, -1)) + np.log(chances))
    return weights.sum(axis=1), *np.tensordot(weights.ravel(), means, 1).reshape(2, -1, p)
