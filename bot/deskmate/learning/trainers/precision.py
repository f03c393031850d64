"""bfloat16 is twice as fast where the processor has it, and many times slower where it is emulated."""

from functools import cache

import torch


@cache
def has_bfloat16() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
