"""The options of `fewshot.Ridge` for each built-in model, as tuning/heads.py chose them.

The three `views` are, in order: the same movement either way round, the same path, and the same look.
"""

from typing import Any

RIDGE_OPTIONS: dict[str, dict[str, Any]] = {
    "fast": {
        "penalty": 0.29,
        "scale": 5.3,
        "growth": 1.7,
        "doubted": ["direction"],
        "weights": {"direction": 6.1, "flow": 5.3, "parts": 1.1, "scene": 0.15},
        "view_scale": 2.4,
        "views": [
            {"weights": {"flow": 60.0, "direction": 63.0}, "bias": 7.6, "unsigned": ["direction"]},
            {"weights": {"direction": 6.7, "parts": 2.7}, "bias": 1.0},
            {"weights": {"scene": 1.8, "parts": 0.57}, "bias": -2.1},
        ],
    },
    "default": {
        "penalty": 0.18,
        "scale": 3.7,
        "growth": 2.0,
        "doubted": ["change", "direction"],
        "weights": {
            "change": 1.6,
            "direction": 5.2,
            "flow": 6.6,
            "parts": 1.5,
            "pool": 0.69,
            "scene": 0.17,
            "tokens": 0.89,
        },
        "view_scale": 2.2,
        "views": [
            {"weights": {"flow": 62.0, "direction": 70.0}, "bias": 8.0, "unsigned": ["direction"]},
            {"weights": {"direction": 5.2, "parts": 0.26, "pool": 3.9, "change": 4.9}, "bias": 3.3},
            {"weights": {"scene": 2.0, "parts": 0.076, "pool": 2.2, "tokens": 0.93}, "bias": -1.4},
        ],
    },
    "best": {
        "penalty": 0.11,
        "scale": 2.8,
        "growth": 2.5,
        "doubted": ["change", "direction"],
        "weights": {
            "change": 1.3,
            "direction": 7.7,
            "flow": 8.7,
            "parts": 1.8,
            "pool": 1.2,
            "scene": 0.2,
            "tokens": 0.95,
        },
        "view_scale": 2.1,
        "views": [
            {"weights": {"flow": 62.0, "direction": 74.0}, "bias": 9.3, "unsigned": ["direction"]},
            {"weights": {"direction": 4.6, "parts": 0.12, "pool": 6.0, "change": 5.4}, "bias": 3.4},
            {"weights": {"scene": 2.2, "parts": 0.086, "pool": 2.4, "tokens": 6.0}, "bias": -1.4},
        ],
    },
}
