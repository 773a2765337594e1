"""Whether this torch has the private operators that the fast CPU kernels call.

torch may rename or change them in any release. So each group is tried once, on a product whose answer is
known. If that fails, torch's plain operators take over, and the logger `motionexcite` says so, once.
"""

import logging
import platform
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.kernels import onednn


@cache
def has_bfloat16() -> bool:
    """Whether this CPU has instructions for bfloat16. Without them it is slower than float32."""
    return _attempt(lambda: torch.cpu._is_avx512_bf16_supported())


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether linear layers of `dtype` go through oneDNN on this device."""
    return device.type == "cpu" and dtype in (torch.float32, torch.bfloat16) and _works(dtype)


def has_int8(device: torch.device | str) -> bool:
    """Whether `Backbone.for_inference` can use int8 on this device."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return x86 and uses_onednn(torch.device(device), torch.float32) and _works(torch.int8)


@cache
def _works(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and _attempt(lambda: _multiplies(dtype))


def _multiplies(dtype: torch.dtype) -> bool:
    """False if the CPU lacks the instructions. Raises if an operator is missing, or gives a wrong answer."""
    x, weight = (torch.arange(256.0).view(-1, 32) % period - 1 for period in (3, 5))
    product: Tensor
    if dtype == torch.int8:
        packed = onednn.pack_int8(weight.to(dtype))
        product = onednn.linear_int8((x + 128).byte(), packed, torch.ones(8), torch.zeros(8).long())
        product = torch.ops.aten.gelu_(product)
    elif dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported():
        product = onednn.linear(x.to(dtype), onednn.pack(weight.to(dtype)), None, "none")
    else:
        return False
    if not torch.allclose(product.float(), F.gelu(x @ weight.T), atol=0.1):
        raise RuntimeError("a wrong answer")
    return True


def _attempt(probe: Callable[[], bool]) -> bool:
    try:
        with torch.autocast("cpu", enabled=False):
            return probe()
    except (AttributeError, RuntimeError, TypeError):
        _report()
        return False


@cache
def _report() -> None:
    logging.getLogger("motionexcite").warning(
        "torch %s lacks some operators of the fast CPU kernels, so plain, slower ones are used.",
        torch.__version__,
    )
