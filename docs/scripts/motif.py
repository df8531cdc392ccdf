"""A seeded sequence of library operators, each in a range named after its class: python motif.py SEED."""

import random
import sys

import torch
from torch.nn import functional


def main(seed: int) -> None:
    torch.set_default_device("cuda")
    rng = random.Random(seed)
    dtype, n = rng.choice([torch.bfloat16, torch.float16, torch.float32]), rng.choice([3072, 4096, 6144])
    a, b = torch.randn(2, n, n, dtype=dtype)
    image, filters = torch.randn(32, 64, n // 32, n // 32, dtype=dtype), torch.randn(64, 64, 3, 3, dtype=dtype)
    q, index = torch.randn(4, 16, n // 2, 64, dtype=torch.bfloat16), torch.randint(n, (n,))
    operators = {
        "matmul_gemm": lambda: a @ b,
        "matmul_matvec": lambda: a @ b[0],
        "conv_conv2d_standard": lambda: functional.conv2d(image, filters, padding=1),
        "activation_gelu": lambda: functional.gelu(a),
        "activation_relu": lambda: functional.relu(a),
        "normalization_layernorm": lambda: functional.layer_norm(a, (n,)),
        "normalization_groupnorm": lambda: functional.group_norm(image, 8),
        "softmax_softmax": lambda: a.softmax(-1),
        "pooling_max_pool": lambda: functional.max_pool2d(image, 2),
        "reduction_sum": lambda: a.sum(-1),
        "reduction_cumsum": lambda: a.cumsum(-1),
        "attention_scaled_dot_product": lambda: functional.scaled_dot_product_attention(q, q, q),
        "loss_mse": lambda: functional.mse_loss(a, b),
        "elementwise_add": lambda: a + b,
        "memory_movement_transpose": lambda: a.T.contiguous(),
        "memory_movement_embedding": lambda: functional.embedding(index, a),
        "other_dropout": lambda: functional.dropout(a, 0.1),
    }
    plan = [(name, rng.randint(2, 4)) for name in rng.sample(sorted(operators), 7)]
    for name, _ in plan:
        operators[name]()
    torch.cuda.synchronize()
    with torch.cuda.profiler.profile():
        for name, repeats in plan:
            with torch.cuda.nvtx.range(name):
                for _ in range(repeats):
                    operators[name]()
        torch.cuda.synchronize()


if __name__ == "__main__":
    main(int(sys.argv[1]))
