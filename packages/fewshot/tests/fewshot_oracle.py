"""The heads as the papers write them: slow, plain, and the truth for tests and benchmarks."""

import math
from itertools import combinations

import torch


def sinusoids(frames, dim):
    angle = torch.arange(frames)[:, None] / 10_000 ** (torch.arange(dim) // 2 * 2 / dim)
    return torch.where(torch.arange(dim) % 2 == 0, angle.sin(), angle.cos())


def textbook_trx(head, support, labels, query):
    """Builds every tuple. Uses the weights of `head`, and none of its code."""
    return textbook_attention(head, textbook_tuples(head, support), labels, textbook_tuples(head, query))


def textbook_tuples(head, clips):
    """The keys and the values of every tuple, for each cardinality: what a textbook head can cache."""
    _, frames, dim = clips.shape
    found = []
    for branch in head.branches:
        sets = torch.tensor(list(combinations(range(frames), branch.size)))
        tuples = head.dropout(clips + 0.1 * sinusoids(frames, dim).to(clips))[:, sets].flatten(2)
        found.append((branch.norm(branch.key(tuples)), branch.value(tuples)))
    return found


def textbook_attention(head, support, labels, query):
    logits = []
    for branch, (keys, values), (query_keys, query_values) in zip(head.branches, support, query, strict=True):
        columns = []
        for label in range(int(labels.max()) + 1):
            own = labels == label
            scores = torch.einsum("qpe,kre->qpkr", query_keys, keys[own]) / math.sqrt(keys.shape[-1])
            if branch.softmax == "joint":
                attention = scores.flatten(2).softmax(-1).view_as(scores)
            else:
                attention = scores.softmax(-1) / own.sum()
            prototype = torch.einsum("qpkr,kre->qpe", attention, values[own])
            columns.append(-(query_values - prototype).square().sum((1, 2)) / keys.shape[1])
        logits.append(torch.stack(columns, dim=1))
    return torch.stack(logits).mean(0)


def textbook_otam(cost, smoothing=0.1):
    """One direction of OTAM on one cost matrix, cell by cell."""
    cost = [[0.0, *row, 0.0] for row in cost.tolist()]
    last = len(cost[0]) - 1
    total = [[0.0] * (last + 1) for _ in cost]
    for i, row in enumerate(cost):
        for j in range(1, last + 1):
            before = [total[i][j - 1]]
            if i > 0:
                before += [total[i - 1][j - 1]] + ([total[i - 1][j]] if j in (1, last) else [])
            total[i][j] = row[j] - smoothing * math.log(sum(math.exp(-b / smoothing) for b in before))
    return total[-1][-1]
