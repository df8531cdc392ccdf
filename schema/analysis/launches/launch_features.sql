-- One row per launch, with its tags, GPU, Triton build, shapes and common counters.
WITH tagged AS (
    SELECT s.run, s.source_id, any_value(map_concat(r.tags, s.tags)) AS tags
    FROM _sources AS s
    LEFT JOIN _run_tags AS r ON s.run = r.run
    GROUP BY s.run, s.source_id
),

gpus AS (
    SELECT
        run,
        source_id,
        coalesce(device, -1) AS device,
        max(name) AS name,
        max(_arch(arch)) AS arch,
        max(sm_count) AS sm_count
    FROM _devices
    GROUP BY run, source_id, coalesce(device, -1)
),

builds AS (
    SELECT
        run,
        compilation_hash,
        any_value(num_warps) AS num_warps,
        any_value(num_stages) AS num_stages,
        any_value(num_ctas) AS num_ctas,
        any_value(triton_version) AS triton_version,
        any_value(config) AS config,
        any_value(constants) AS constants,
        any_value(numeric_constants) AS numeric_constants
    FROM compilations
    GROUP BY run, compilation_hash
),

calls AS (
    SELECT
        run,
        operator_id,
        any_value(shapes) AS shapes,
        any_value(from_json(arguments -> 'dims', '[["BIGINT"]]')) AS dims,
        any_value(dtype) AS dtype,
        any_value(flops) AS flops,
        any_value(size_bytes) AS size_bytes,
        any_value(launches) AS launches
    FROM operators
    GROUP BY run, operator_id
),

logged AS (
    SELECT run, record_id, any_value(arguments_id) AS arguments_id
    FROM _triton_launches
    GROUP BY run, record_id
)

SELECT
    l.* EXCLUDE (kernel_label),
    coalesce(t.tags, MAP {}) AS tags,  -- The tags of its run and of its own file.
    g.name AS gpu,  -- The model of GPU.
    g.arch,  -- Its architecture, such as sm_90.
    g.sm_count,  -- Its streaming multiprocessors.
    l.grid[1]::BIGINT * l.grid[2] * l.grid[3] AS blocks,  -- Blocks in the grid.
    l.block[1]::BIGINT * l.block[2] * l.block[3] AS threads_per_block,  -- Threads in each.
    b.num_warps,
    b.num_stages,
    b.num_ctas,
    b.triton_version,
    b.config,
    b.constants,
    b.numeric_constants,
    -- The shapes of its operator's tensors, such as `[8, 64] [64, 32]`. Where those are unknown,
    -- the shapes of its arguments in the Triton log.
    coalesce(nullif(o.shapes, ''), a.shapes, o.shapes) AS shapes,
    -- The same as numbers: a list for each argument.
    if(nullif(o.shapes, '') IS NULL, coalesce(a.dims, o.dims), o.dims) AS dims,
    -- The type that its operator computes in, such as bf16. From a Triton log, that of the largest
    -- floating-point tensor, or else of the largest tensor.
    if(nullif(o.shapes, '') IS NULL, coalesce(a.dtype, o.dtype), o.dtype) AS dtype,
    -- The arithmetic of the operator's whole call. Each of its launches repeats it.
    o.flops AS operator_flops,
    o.size_bytes AS operator_bytes,  -- The least that the call must read and write, also repeated.
    nullif(o.launches, 0) AS operator_launches,  -- Launches that the call made.
    f.instruction_count,  -- Static instructions in its SASS body.
    f.spill_instructions,  -- Those of them that are LDL or STL.
    c.occupancy_pct,
    c.theoretical_occupancy_pct,
    c.compute_pct,  -- Busiest compute unit, against its peak.
    c.memory_pct,  -- Busiest memory unit, against its peak.
    c.dram_pct,
    c.tensor_pct,
    c.dram_bytes,
    c.l1_hit_pct,
    c.l2_hit_pct,
    c.executed_instructions,
    c.ipc,
    c.waves,
    a.tensor_shapes,  -- The shape of each tensor that a Triton launch was given, by parameter.
    a.tensor_dtypes,  -- The type of each, such as bf16.
    l.kernel_label
FROM launches AS l
-- Each of these is grouped by the key that it is joined on, so none can repeat a launch.
LEFT JOIN tagged AS t ON l.run = t.run AND l.source_id = t.source_id
LEFT JOIN gpus AS g
    ON l.run = g.run AND l.source_id = g.source_id AND coalesce(l.device, -1) = g.device
LEFT JOIN builds AS b ON l.run = b.run AND l.compilation_hash = b.compilation_hash
LEFT JOIN calls AS o ON l.run = o.run AND l.operator_id = o.operator_id
LEFT JOIN logged AS r ON l.run = r.run AND l.triton_record_id = r.record_id
LEFT JOIN _triton_tensors AS a ON l.run = a.run AND r.arguments_id = a.arguments_id
LEFT JOIN _run_functions AS f ON l.run = f.run AND l.function_id = f.function_id
LEFT JOIN _counters AS c ON l.run = c.run AND l.counters_record_id = c.counters_record_id
