"""Solving linear systems on any device."""

import torch
from torch import Tensor


def solve(matrix: Tensor, targets: Tensor) -> Tensor:
    """X with `matrix` (..., S, S) @ X = `targets` (..., S, N). It doesn't wait for a GPU to check the result.

    Apple's GPUs leave the work to the CPU, since their gradient is wrong in torch 2.10 (pytorch 175192).
    """
    if matrix.is_mps:
        return solve(matrix.cpu(), targets.cpu()).to(matrix.device)
    return torch.linalg.solve_ex(matrix, targets).result


def inverse(matrix: Tensor) -> Tensor:
    """The inverse of `matrix` (S, S), computed where `solve` computes."""
    return solve(matrix, torch.eye(len(matrix)).to(matrix))
