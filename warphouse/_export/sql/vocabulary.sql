-- The workload classes of the KernelSight v4 layout. `general` is ours: the class taken when only the family is known.
WITH families(l1, l1_name, general, suffixes) AS (VALUES
    (0, 'matmul', 'gemm', 'bmm gemm matvec'),
    (1, 'conv', 'conv2d_standard', 'conv1d_standard conv2d_depthwise conv2d_pointwise conv2d_standard conv3d_standard convtranspose1d convtranspose2d convtranspose3d'),
    (2, 'activation', 'other', 'elu gelu hardsigmoid hardswish hardtanh leaky_relu mish other relu selu sigmoid softplus softsign swish tanh'),
    (3, 'normalization', 'layernorm', 'batchnorm frobeniusnorm groupnorm instancenorm l1norm l2norm layernorm rmsnorm'),
    (4, 'softmax', 'softmax', 'log_softmax logsumexp softmax'),
    (5, 'pooling', 'avg_pool', 'avg_pool global_avg_pool max_pool'),
    (6, 'reduction', 'sum', 'argmax argmin cumprod cumsum max mean min prod sum'),
    (7, 'attention', 'scaled_dot_product', 'scaled_dot_product'),
    (8, 'loss', 'cross_entropy', 'cross_entropy hinge huber kldiv mse triplet_margin'),
    (9, 'elementwise', 'add', 'add bias_add cast clamp div mul residual_add scalar_multiplication scaling sub'),
    (10, 'memory_movement', 'copy', 'copy embedding gather scatter transpose'),
    (11, 'other', 'misc', 'dropout misc')
)
SELECT row_number() OVER (ORDER BY l1, place) - 1 AS l2, l1_name || '_' || suffix AS l2_name, l1, l1_name, suffix = general AS is_general
FROM families, unnest(string_split(suffixes, ' ')) WITH ORDINALITY AS listed(suffix, place)
ORDER BY l2
