-- One row per Triton build in a run, so join it on `run` and `compilation_hash`. `launch_features`
-- has each launch's build. A build that is only launched, never logged, has options but no code.
WITH builds AS (
    SELECT
        run,
        compilation_hash,
        min(kernel_name) AS kernel_name,
        max((has_event, metadata))[2] AS metadata,
        any_value(constants) AS constants,
        min(stack) AS stack,
        min(function_id) AS function_id,
        min(position) AS position
    FROM _compilations
    GROUP BY run, compilation_hash
)

SELECT
    run,
    compilation_hash,  -- Triton's hash of the build. Each run that has the build repeats it.
    kernel_name,
    position,  -- Byte of its log at which it first appears, which orders the builds.
    -- Warps per block, with those that warp specialisation adds.
    try_cast(metadata ->> 'num_warps' AS INTEGER) AS num_warps,
    try_cast(metadata ->> 'num_stages' AS INTEGER) AS num_stages,  -- Stages of the pipeline.
    try_cast(metadata ->> 'num_ctas' AS INTEGER) AS num_ctas,  -- Blocks per cluster.
    try_cast(metadata ->> 'shared' AS INTEGER) AS shared_bytes,  -- Shared memory per block.
    _arch(metadata ->> 'arch') AS arch,  -- Architecture, such as sm_90 or gfx90a.
    metadata ->> 'triton_version' AS triton_version,  -- Version of Triton.
    constants,  -- Compile-time arguments by name, as text. For numbers, use `numeric_constants`.
    -- Constants, and the warps and stages that were asked for, on one line.
    concat_ws(
        ' ',
        nullif(array_to_string([e.key || '=' || e.value FOR e IN map_entries(constants)], ' '), ''),
        'warps=' || coalesce(metadata ->> 'num_warps_base', num_warps::VARCHAR),
        'stages=' || num_stages,
        'ctas=' || nullif(num_ctas, 1)
    ) AS config,
    function_id,
    metadata::JSON AS metadata,
    stack::JSON AS stack,
    -- Those of `constants` that are numbers, as numbers. True is 1 and False is 0.
    map_from_entries([
        (e.key, _constant_number(e.value))
        FOR e IN map_entries(constants) IF _constant_number(e.value) IS NOT NULL
    ]) AS numeric_constants
FROM builds
