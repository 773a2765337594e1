"""The options of `fewshot.Ridge` for the built-in models. All follow from six numbers, from tuning/heads.py.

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
    motion: float  # the sharpness of the two views of motion
    look: float  # the sharpness of the view of the look


FITTED = Numbers(scale=1.8, growth=9.3, flow=5.7, view_scale=1.3, motion=8.4, look=3.6)


def ridge_options(model: str, numbers: Numbers = FITTED) -> dict[str, Any]:
    """The arguments of `fewshot.Ridge` for "fast", "default" or "best"."""
    # The proportions within each view. Flow's cosines lie close together, so it needs more weight. The
    # weighted distance between two takes of one gesture is about 1, which a bias makes a match of about 0.
    either_way = {"flow": 10, "direction": 10}
    if model == "fast":  # it has no V-JEPA 2, whose shares go to the descriptors most like its own
        same_way, look = {"flow": 6, "direction": 3}, {"scene": 1, "parts": 2.5}
    else:
        same_way, look = (
            {"flow": 6, "direction": 1, "change": 1, "pool": 1},
            {"scene": 1, "parts": 1, "pool": 1.5},
        )

    def view(shares: dict[str, Any], sharpness: float, close: float) -> dict[str, Any]:
        return {"weights": {name: sharpness * shares[name] for name in shares}, "bias": sharpness * close}

    return {
        "penalty": 0.1,
        "scale": numbers.scale,
        "growth": numbers.growth,
        "weights": {"flow": numbers.flow, "direction": numbers.flow},
        "doubted": ["direction"],
        "view_scale": numbers.view_scale,
        "view_decay": 1,
        "views": [
            view(either_way, numbers.motion, close=1.2) | {"unsigned": ["direction"]},
            view(same_way, numbers.motion, close=1),
            view(look, numbers.look, close=0),
        ],
    }


RIDGE_OPTIONS = {model: ridge_options(model) for model in ("fast", "default", "best")}
