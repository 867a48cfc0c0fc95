"""scale.py PREFIX: compiles a Triton kernel ahead of time, with no GPU, to PREFIX.80.cubin and PREFIX.90.cubin."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def scale(x, factor):
    places = x + tl.arange(0, 128)
    tl.store(places, tl.load(places) * factor)


# Triton has another ptxas for each of these.
for arch in (80, 90):
    source = triton.compiler.ASTSource(scale, {"x": "*fp32", "factor": "fp32"})
    kernel = triton.compile(source, target=GPUTarget("cuda", arch, 32))
    Path(f"{sys.argv[1]}.{arch}.cubin").write_bytes(kernel.asm["cubin"])
