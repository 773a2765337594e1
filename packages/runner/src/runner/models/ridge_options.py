"""The options of `fewshot.Ridge` for the built-in models. All follow from five numbers, from tuning/heads.py.

The regression is the plain one, but for the weight of optical flow. Three views add a nearest-neighbour term,
which fades as examples are added. The view of the look decides in everyday clips. The two views of motion are
sharp: they count only where a query repeats an example's motion closely, as gestures do.
"""

from typing import Any, NamedTuple


class Numbers(NamedTuple):
    """What is fitted. `scale`, `growth` and `view_scale` are `fewshot.Ridge`'s."""

    scale: float
    growth: float
    flow: float  # the weight of the two descriptors of optical flow in the regression
    view_scale: float
    sharpness: float  # the factor on every view's weights and bias


FITTED = Numbers(scale=2.0, growth=8.2, flow=5.7, view_scale=1.5, sharpness=8.2)


def ridge_options(model: str, numbers: Numbers = FITTED) -> dict[str, Any]:
    """The arguments of `fewshot.Ridge` for "fast", "default" or "best"."""
    # The views' proportions. Flow's cosines lie close together, so it needs more weight. `close` below is the
    # weighted distance between two takes of one gesture: at about that distance, motion outweighs the look.
    either_way = {"flow": 10, "direction": 10}
    same_way, look = (
        {"flow": 6, "direction": 1, "change": 1, "pool": 1},
        {"scene": 0.4, "parts": 0.4, "pool": 0.6},
    )
    if model == "fast":  # it lacks V-JEPA 2's `change` and `pool`
        same_way, look = {"flow": 6, "direction": 3}, {"scene": 0.2, "parts": 0.4}

    def view(shares: dict[str, Any], close: float) -> dict[str, Any]:
        weights = {name: numbers.sharpness * share for name, share in shares.items()}
        return {"weights": weights, "bias": numbers.sharpness * close}

    return {
        "penalty": 0.1,
        "scale": numbers.scale,
        "growth": numbers.growth,
        "weights": {"flow": numbers.flow, "direction": numbers.flow},
        "doubted": ["direction"],
        "view_scale": numbers.view_scale,
        "view_decay": 1,
        "views": [
            view(either_way, close=1.2) | {"unsigned": ["direction"]},
            view(same_way, close=1),
            view(look, close=0),
        ],
    }


def _calibrated(one_shot: float, many_shots: float) -> Numbers:
    """`FITTED`, with factors on the logits at one example a class, and at very many."""
    scale, view_scale = (round(one_shot * value, 2) for value in (FITTED.scale, FITTED.view_scale))
    return FITTED._replace(
        scale=scale, view_scale=view_scale, growth=round(FITTED.growth * many_shots / one_shot, 2)
    )


# The factors were chosen by the calibration error on the tuning classes.
RIDGE_OPTIONS = {
    "fast": ridge_options("fast", _calibrated(1.3, 0.7)),
    "default": ridge_options("default", _calibrated(0.8, 0.8)),
    "best": ridge_options("best", _calibrated(0.8, 0.8)),
}
