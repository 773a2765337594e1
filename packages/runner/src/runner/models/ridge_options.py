"""The options of `fewshot.Ridge` for each built-in model, as tuning/heads.py chose them.

The three `views` are, in order: the same movement either way round, the same path, and the same look.
"""

from typing import Any

RIDGE_OPTIONS: dict[str, dict[str, Any]] = {
    "fast": {
        "penalty": 0.34,
        "scale": 6.8,
        "doubted": ["direction"],
        "weights": {"direction": 6.2, "flow": 7.0, "parts": 1.5, "scene": 0.16},
        "view_scale": 1.9,
        "views": [
            {"weights": {"flow": 93.0, "direction": 74.0}, "bias": 11.0, "unsigned": ["direction"]},
            {"weights": {"direction": 7.7, "parts": 3.2}, "bias": 1.4},
            {"weights": {"scene": 2.5, "parts": 0.38}, "bias": -2.2},
        ],
    },
    "default": {
        "penalty": 0.32,
        "scale": 5.7,
        "doubted": ["change", "direction"],
        "weights": {
            "change": 2.6,
            "direction": 3.6,
            "flow": 7.1,
            "parts": 1.6,
            "pool": 0.76,
            "scene": 0.17,
            "tokens": 0.87,
        },
        "view_scale": 1.9,
        "views": [
            {"weights": {"flow": 91.0, "direction": 81.0}, "bias": 11.0, "unsigned": ["direction"]},
            {"weights": {"direction": 5.9, "parts": 0.34, "pool": 4.6, "change": 4.9}, "bias": 3.9},
            {"weights": {"scene": 2.3, "parts": 0.072, "pool": 2.7, "tokens": 1.2}, "bias": -0.98},
        ],
    },
    "best": {
        "penalty": 0.25,
        "scale": 5.0,
        "doubted": ["change", "direction"],
        "weights": {
            "change": 1.5,
            "direction": 7.9,
            "flow": 9.5,
            "parts": 1.9,
            "pool": 1.3,
            "scene": 0.21,
            "tokens": 0.92,
        },
        "view_scale": 1.8,
        "views": [
            {"weights": {"flow": 89.0, "direction": 86.0}, "bias": 11.0, "unsigned": ["direction"]},
            {"weights": {"direction": 4.9, "parts": 0.15, "pool": 6.6, "change": 5.7}, "bias": 4.3},
            {"weights": {"scene": 2.5, "parts": 0.083, "pool": 2.5, "tokens": 7.6}, "bias": -0.79},
        ],
    },
}
