"""The motion descriptors of one clip, written plainly: the slow form that the batched one must equal."""

import math

import torch
from torch.nn import functional as F


def smooth(x, times=1):
    kernel = torch.outer(*[torch.tensor([1.0, 2, 1]) / 4] * 2)[None, None]
    for _ in range(times):
        x = F.conv2d(F.pad(x[None, None], (1, 1, 1, 1), mode="replicate"), kernel)[0, 0]
    return x


def halved(x):
    return F.avg_pool2d(x[None], 2)[0]


def grid(size):
    centres = (2 * torch.arange(size) + 1) / size - 1
    return torch.meshgrid(centres, centres, indexing="xy")


def lucas_kanade(first, second):
    """Two square images -> (2, size, size)."""
    size = len(first)
    flow = torch.zeros(2, size, size)
    if size >= 24:
        coarse = lucas_kanade(halved(smooth(first)), halved(smooth(second)))
        flow = 2 * F.interpolate(coarse[None], size, mode="bilinear")[0]
    dy, dx = torch.gradient(first)
    xx, xy, yy = smooth(dx * dx, 3) + 2e-4, smooth(dx * dy, 3), smooth(dy * dy, 3) + 2e-4
    for _ in range(2):
        moved = (torch.stack(grid(size)) + flow * 2 / size).permute(1, 2, 0)
        warped = F.grid_sample(second[None, None], moved[None], padding_mode="border", align_corners=False)
        error = first - warped[0, 0] + dx * flow[0] + dy * flow[1]
        x, y = smooth(dx * error, 3) + 2e-4 * flow[0], smooth(dy * error, 3) + 2e-4 * flow[1]
        flow = torch.stack([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)
    return flow


def without_camera(flow):
    x, y = grid(flow.shape[-1])
    basis, vectors = torch.stack([x, y, torch.ones_like(x)]).flatten(1).T, flow.flatten(1).T
    residual = vectors - vectors.median(0).values
    for _ in range(3):
        weighted = (basis / (0.01 + residual.square().sum(1, keepdim=True))).T
        residual = vectors - basis @ torch.linalg.solve(weighted @ basis, weighted @ vectors)
    return residual.T.reshape(flow.shape)


def motion(frames):
    """uint8 pairs (2 T, H, W, 3) -> flow (T, 2, 56, 56), and weight, x and y, each (T, 56, 56)."""
    grey = F.interpolate((frames / 255).mean(-1)[None], 112, mode="bilinear", antialias=True)[0]
    pairs = list(zip(grey[0::2], grey[1::2], strict=True))
    flow = torch.stack([without_camera(halved(lucas_kanade(*pair))) for pair in pairs])
    change = torch.stack([halved(smooth((second - first).abs())) for first, second in pairs])
    weight = (flow.norm(dim=1) - 0.15).clamp(0, 2) * (change / 0.04).clamp(max=1) + 1e-7
    totals = weight.sum((1, 2), keepdim=True)
    weight = weight / (totals + totals.mean() / 4)
    weight = weight / weight.sum()
    x, y = grid(56)
    x = torch.stack([x - (x * one).sum() / one.sum() for one in weight])
    y = (y - (y * weight).sum()).expand_as(weight)
    return flow, weight, *(z / ((z.square() * weight).sum().sqrt() + 1e-3) for z in (x, y))


def directions(flow, count):
    unit = flow / (flow.norm(dim=1, keepdim=True) + 1e-6)
    angles = [2 * math.pi * n / count for n in range(count)]
    cosines = torch.stack([unit[:, 0] * math.cos(a) + unit[:, 1] * math.sin(a) for a in angles])
    shares = cosines.relu() ** (count // 2) + 1e-9
    return shares / shares.sum(0)


def bins(values, centres, width):
    nearness = torch.stack([-(((values - centre) / width) ** 2) / 2 for centre in centres])
    return (nearness - nearness.amax(0)).clamp(min=-12).softmax(0)


def histograms(flow, weight, x, y):
    cells = bins(y, (-1.5, -0.5, 0.5, 1.5), 0.6)[:, None] * bins(x, (-1, 0, 1), 0.6)
    speeds = bins((flow.norm(dim=1) / 1.2 + 0.05).log(), (-1, 0, 1), 0.6)
    thirds = bins(torch.linspace(-1, 1, len(flow)), (-0.6, 0, 0.6), 0.35)[..., None, None].expand_as(speeds)
    body = torch.einsum("tchw,thw->tc", flow, weight) / weight.sum((1, 2))[:, None]
    limbs = flow - body[..., None, None]
    kinds = [
        torch.einsum("ndthw,rcthw->ndrc", shares[:, None] * directions(vectors, 8) * weight, cells)
        for shares, vectors in ((speeds, flow), (thirds, flow), (limbs.norm(dim=1).clamp(max=2)[None], limbs))
    ]
    counts = torch.cat([kind / kind.sum() / 3 for kind in kinds])
    mirrored = counts[:, [4, 3, 2, 1, 0, 7, 6, 5]].flip(-1)
    return ((counts + mirrored) / 2).sqrt().flatten(), (counts.sqrt() - mirrored.sqrt()).flatten() / 2


def parts(tokens, flow, weight, y):
    """`tokens` is (F, rows, columns, D), and the others are cut down to those F frames."""
    right, down, left, up = directions(flow, 4)
    patches = F.normalize(tokens, dim=-1)
    deviation = (patches - patches.mean(0)).square().sum(-1) + 1e-6
    pooled = torch.stack(
        [
            torch.einsum("frc,frcd->d", F.adaptive_avg_pool2d(share, tokens.shape[1:3]) * deviation, patches)
            for half in (torch.sigmoid(2 * y), torch.sigmoid(-2 * y))
            for share in (way * weight * half for way in (left + right, down, up))
        ]
    )
    return F.normalize((pooled / pooled.norm(dim=1, keepdim=True).sqrt()).flatten(), dim=0)


def describe(model, frames, count):
    """The four descriptors of uint8 pairs, with a timm Vision Transformer on `count` of the frames."""
    flow, weight, x, y = motion(frames)
    every = len(flow) // count
    chosen = list(range(every // 2, len(flow), every))
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    pixels = ((frames[0::2][chosen] / 255 - mean) / std).permute(0, 3, 1, 2)
    tokens = model.forward_features(pixels)[:, model.num_prefix_tokens :]
    tokens = tokens.unflatten(1, model.patch_embed.grid_size)
    return {
        "scene": F.normalize(F.normalize(model(pixels)).mean(0), dim=0),
        "parts": parts(tokens, flow[chosen], weight[chosen], y[chosen]),
        **dict(zip(("flow", "direction"), histograms(flow, weight, x, y), strict=True)),
    }


def moving_clips(count, frames, size):
    """uint8 (count, frames, size, size, 3): in each clip, a square goes its own way before its own wall."""
    generator = torch.Generator().manual_seed(0)
    walls, squares = (
        F.interpolate(torch.rand(count, 3, 8, 8, generator=generator), side, mode="bilinear")
        for side in (size, size // 4)
    )
    clips = walls[:, None].repeat(1, frames, 1, 1, 1)
    for number, (clip, square) in enumerate(zip(clips, squares, strict=True)):
        for time, frame in enumerate(clip):
            top, left = (3 * size // 8 + time * step for step in (number % 3 - 1, 1 - number % 2 * 2))
            frame[:, top : top + size // 4, left : left + size // 4] = square
    return (clips * 255).byte().movedim(2, -1)
