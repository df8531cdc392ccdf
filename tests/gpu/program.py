"""A hand-written kernel with a helper and a strided view, a compiled function, and a library kernel."""

import torch
import triton
import triton.language as tl

SLOPE = tl.constexpr(0.25)


@triton.jit
def leak(v):
    return tl.where(v > 0, v, v * SLOPE)


@triton.jit
def gather_rows(table, index, out, stride, WIDTH: tl.constexpr, TYPE: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, WIDTH)
    values = tl.load(table + tl.load(index + row) * stride + column)
    tl.store(out + row * WIDTH + column, leak(values).to(TYPE))


table, index = torch.randn(4096, 1024, device="cuda")[:, 256:768], torch.randint(4096, (8192,), device="cuda")
out = torch.empty(8192, 512, device="cuda", dtype=torch.float16)
normalise = torch.compile(lambda x: torch.softmax(x.float().tanh() * 3, -1))
for _ in range(3):
    with torch.profiler.record_function("step"), torch.cuda.nvtx.range("step"):
        gather_rows[(8192,)](table, index, out, table.stride(0), WIDTH=512, TYPE=tl.float16)
        normalise(out @ out[:512].T)
torch.cuda.synchronize()
