"""Figures from the HME-Net paper: 5-way accuracy in percent, by table, row and column.

They stand beside measured ones only on the benchmark and the split that they were published for. The
Lite-3DCNN paper names neither its classes nor its split, so its figures have no place here.
"""

Cells = dict[str, dict[str, float]]


def _shots(*accuracies: float) -> dict[str, float]:
    return {f"{shot}-shot": value for shot, value in enumerate(accuracies, 1)}


def _ablation(*rows: tuple[float, float]) -> Cells:
    names = ("BaseNet", "BaseNet + ME", "BaseNet + HME")
    return {name: {"3-shot": three, "5-shot": five} for name, (three, five) in zip(names, rows, strict=True)}


_HME, _TRX = "HME-Net, from Kinetics-400", "TRX, from ImageNet"

CAVEATS = {
    _HME: "The published HME-Net was pre-trained on Kinetics-400, which has actions like the test classes.",
    _TRX: (
        "The published TRX figure is of another pipeline. It takes test frames at even steps from the second "
        "to the last but one, resizes the short side to 256 and doesn't normalise pixels (as `input: trx` "
        "does), and it runs BatchNorm on the support and the queries apart."
    ),
}

HEADLINE: dict[str, Cells] = {
    "ucf101": {_HME: _shots(83.3, 91.4, 94.8, 96.0, 96.8), _TRX: {"5-shot": 96.1}},
    "hmdb51": {_HME: _shots(53.1, 65.4, 72.2, 75.0, 77.1), _TRX: {"5-shot": 75.6}},
}

TABLES: dict[str, dict[str, Cells]] = {
    "ucf101": {
        "Table 1": HEADLINE["ucf101"],
        "Table 2": _ablation((60.1, 64.4), (64.2, 67.4), (65.8, 68.6)),
        "Table 3": {
            f"r = {r}, from Kinetics-400": {"3-shot": value}
            for r, value in {2: 92.1, 4: 92.5, 8: 93.0, 16: 93.8, 32: 93.4, 64: 93.4}.items()
        },
        "Table 4": {_HME: HEADLINE["ucf101"][_HME]},
    },
    "hmdb51": {
        "Table 1": HEADLINE["hmdb51"],
        "Table 2": _ablation((42.1, 45.8), (43.3, 47.7), (44.9, 49.7)),
        "Table 4": {_HME: HEADLINE["hmdb51"][_HME]},
    },
}
