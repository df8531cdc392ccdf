WITH totals AS (
    SELECT
        group_id,
        any_value(run) AS run,
        any_value(source_id) AS source_id,
        any_value(kernel_name) AS kernel_name,
        min(process_id) AS process_id,
        any_value(device) AS device,
        any_value(visible_device) AS visible_device,
        format(
            '({}, {}, {})x({}, {}, {})',
            any_value(grid_x), any_value(grid_y), any_value(grid_z),
            any_value(block_x), any_value(block_y), any_value(block_z)
        ) AS shape,
        format(
            '{}x{}',
            coalesce(
                any_value(grid_size),
                any_value(grid_x)::HUGEINT * any_value(grid_y) * any_value(grid_z)
            ),
            coalesce(
                any_value(block_size),
                any_value(block_x)::HUGEINT * any_value(block_y) * any_value(block_z)
            )
        ) AS flat_shape,
        any_value(registers) AS registers,
        any_value(shared_bytes) AS shared_bytes,
        any_value(compilation_hash) AS compilation_hash,
        any_value(is_autotune) AS is_autotune,
        min(function_id) AS function_id,
        bool_or(_is_graph_launch(call_name)) AS has_replays,
        count(*) AS size,
        count(duration_ns) AS timed,
        sum(duration_ns) AS total_ns,
        avg(duration_ns) AS mean_ns,
        stddev_pop(duration_ns) AS deviation_ns,
        sum(_scrambled(seq)) AS places_hash,
        min(if(duration_ns IS NULL, NULL, start_ns)) AS first_start_ns,
        max(start_ns + duration_ns) AS last_end_ns,
        sum(if(start_ns IS NULL, NULL, duration_ns)) AS placed_ns,
        min(native_id) AS first_native_id,
        max(native_id) AS last_native_id
    FROM _launch_records
    GROUP BY group_id
)

SELECT
    *,
    min(group_id) OVER same_shape AS shape_set,
    sum(size) OVER same_shape AS shape_size,
    min(group_id) OVER same_kernel AS kernel_set,
    sum(size) OVER same_kernel AS kernel_size
FROM totals
WINDOW
    same_kernel AS (PARTITION BY source_id, kernel_name, process_id, device, is_autotune),
    same_shape AS (PARTITION BY source_id, kernel_name, process_id, device, is_autotune, shape)
