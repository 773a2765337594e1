"""Ridge regression, with a fit for each fold that lacks that fold, at little more than the cost of one."""

import torch
from torch import Tensor

PENALTY = 1e-3  # relative to the inputs' variance


class Regression:
    """Weighted sums of products for each fold, from which any fit is one small solve.

    Args:
        inputs: (rows, D).
        targets: (rows, N).
        importance: (rows,), how much each row counts.
        folds: (rows,), numbered from 0.
    """

    def __init__(self, inputs: Tensor, targets: Tensor, importance: Tensor, folds: Tensor) -> None:
        root = (importance / importance.sum()).sqrt()[:, None]
        self._inputs = torch.cat([inputs, torch.ones(len(inputs), 1)], dim=1).mul_(root)  # with the bias's 1
        self._targets, self._folds = targets * root, folds
        self._sums = {fold: self._products(folds == fold) for fold in folds.unique().tolist()}
        self._total = torch.stack(list(self._sums.values())).sum(dim=0)
        means = self._total[inputs.shape[1], : inputs.shape[1]]
        self._penalty = PENALTY * float(self._total.diagonal()[:-1].sum() - means @ means) + 1e-6

    def resist(self, shifts: Tensor) -> None:
        """Fits as if each input had been moved by a random mix of `shifts`, (D, N), with unit variances."""
        self._total[: len(shifts), : len(shifts)] += shifts @ shifts.T

    def drop(self, rows: Tensor) -> None:
        """Takes the rows that are flagged out of every fit."""
        for fold in self._folds[rows].unique().tolist():
            products = self._products(rows & (self._folds == fold))
            self._sums[fold] -= products
            self._total -= products

    def solve(self, without: int | None = None) -> tuple[Tensor, Tensor]:
        """The weights (D, N) and the bias (N,), from all folds but the one numbered `without`."""
        sums = self._total - self._sums[without] if without in self._sums else self._total.clone()
        system, right = sums[:, : len(sums)], sums[:, len(sums) :]
        system.diagonal()[:-1] += self._penalty
        system[-1, -1] += 1e-6
        solution = torch.cholesky_solve(right, torch.linalg.cholesky(system))
        return solution[:-1], solution[-1]

    def _products(self, rows: Tensor) -> Tensor:
        inputs = self._inputs[rows]
        return inputs.T @ torch.cat([inputs, self._targets[rows]], dim=1)
