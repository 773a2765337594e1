"""The ridge head written plainly, in the primal form and in float64, and clips to try it on."""

import math
import statistics

import torch
from torch.nn import functional as F

import fewshot

SETTINGS = {
    "penalty": 0.2,
    "scale": 6,
    "doubted": ["side"],
    "weights": {"scene": 0.5, "side": 3},
    "views": [
        {"weights": {"motion": 9, "side": 4}, "bias": 3, "unsigned": ["side"]},
        {"weights": {"scene": 2, "side": 1}},
    ],
    "view_scale": 1.5,
    "growth": 1.8,
    "view_decay": 0.7,
}


def clusters(labels, noise=0.1, seed=0, dim=16):
    jitter = torch.randn(len(labels), dim, generator=torch.Generator().manual_seed(seed))
    return F.one_hot(labels, dim).float() + noise * jitter


def descriptors(labels, seed=0):
    return {
        "motion": clusters(labels, 0.3, seed),
        "scene": clusters(labels, 0.2, seed + 100, dim=40) + 0.3,
        "side": clusters(labels, 0.15, seed + 200, dim=8),
    }


def class_means(clips, labels):
    return torch.stack([clips[labels == n].mean(0) for n in labels.unique()])


def scales_and_penalty(head, support, labels):
    scales, length = {}, 0
    for name, part in support.items():
        part = head.weights.get(name, 1) ** 0.5 * part.double()
        means = class_means(part, labels)
        scale = spread = means.var(0).sum()
        if name in head.doubted:
            agreement = 0
            if len(part) > len(means):
                within = (part - means[labels]).square().sum() / (len(part) - len(means))
                agreement = max(0, 1 - within * (1 / labels.bincount()).mean() / spread) ** 6
            scale = spread * (0.09 + 0.91 * agreement)
        scales[name] = scale * head.weights.get(name, 1) ** 0.5
        length += (scale * (part - means.mean(0))).square().sum(1).mean()
    return scales, head.penalty * length


def plain_logits(head, support, labels, query, fixed=None):
    """`fixed` gives the scales and the penalty, in place of the support's own."""
    scales, penalty = fixed or scales_and_penalty(head, support, labels)
    x, q = (
        torch.cat([clips[name].double() * scales[name] for name in scales], 1) for clips in (support, query)
    )
    centre, targets = class_means(x, labels).mean(0), F.one_hot(labels).double()
    x, q, targets = x - centre, q - centre, targets - 1 / targets.shape[1]
    shots = statistics.harmonic_mean(labels.bincount().tolist())
    scale = head.scale * head.growth ** (1 - 1 / shots)
    logits = scale * q @ torch.linalg.solve(x.T @ x + penalty * torch.eye(x.shape[1]), x.T @ targets)
    for row in range(len(q) if head.views else 0):
        for n in labels.unique():
            members = torch.where(labels == n)[0]
            total = sum(_likeness(view, query, row, support, m) for view in head.views for m in members)
            logits[row, n] += head.view_scale / shots**head.view_decay * math.log(total / len(members))
    return logits.float()


def _likeness(view: fewshot.View, query, row, support, member):
    match = view.bias
    for name, weight in view.weights.items():
        cosine = float(F.cosine_similarity(query[name][row], support[name][member], dim=0))
        match -= weight * (1 - (abs(cosine) if name in view.unsigned else cosine))
    return math.exp(match)
