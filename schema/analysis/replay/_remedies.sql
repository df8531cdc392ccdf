-- Each remedy that was tried, with what shows the need for it, what is assumed, and how to do it.
-- $run: the run
WITH concerned AS (
    SELECT * EXCLUDE (fixes), unnest(fixes) AS fix FROM _replay_labels WHERE run = $run
),

measured AS (
    SELECT
        fix,
        count(DISTINCT coalesce(rank, -1)) AS ranks,
        _duration(sum(step_ns) FILTER (side = 'host') / ranks) AS host_time,
        _duration(sum(step_ns) FILTER (side = 'gpu') / ranks) AS gpu_time,
        round(sum(calls) FILTER (side = 'gpu') / ranks, 1) AS launches,
        round(sum(calls) FILTER (is_sync) / ranks, 1) AS syncs,
        array_to_string(list_sort(list(DISTINCT rank)), ', ') AS listed_ranks,
        bool_or(regexp_matches(phase, '#(AdamW?|SGD|Adagrad)\.step')) AS has_fused_option,
        arg_max(
            concat(
                format(' in `{}`', operator_name),
                format(' in the phase `{}`', phase),
                format(' at `{}`', python_line)
            ),
            step_ns
        ) AS main_place
    FROM concerned
    GROUP BY fix
),

worded AS (
    SELECT fix, CASE fix
        WHEN 'prefetch' THEN [
            format('The host loads data for {} of a step.', host_time),
            'Workers load each batch before it is needed.',
            'Load the next batch in the background, such as with `DataLoader(num_workers=4)`.'
        ]
        WHEN 'host code' THEN [
            format('The host spends {} of a step in long pauses, the longest{}.', host_time,
                coalesce(nullif(main_place, ''), ' outside every operator')),
            'That work is not needed for the next launch.',
            'Move the host''s own work to another thread, or out of the loop.'
        ]
        WHEN 'no sync' THEN [
            format('Blocking calls in a step: {:g}. The longest is{}.', syncs,
                coalesce(nullif(main_place, ''), ' outside every operator')),
            'The host can go on without any of their results.',
            'Keep values on the GPU, and read them only every so many steps.'
        ]
        WHEN 'graph' THEN [
            format('The host takes {} to launch {:g} kernels and copies.', host_time, launches),
            if(
                steps_differ,
                'The steps can be made alike, and the padding for that costs nothing.',
                'Shapes and control flow are the same in each step.'
            ),
            if(
                steps_differ,
                'The steps differ in their shapes or kernels. Make them alike, such as by '
                || if(kind = 'decode', 'a static KV cache', 'padding')
                || ', and then capture one in a CUDA graph.',
                'Capture the step in a CUDA graph, or use `torch.compile(mode="reduce-overhead")`.'
            )
        ]
        WHEN 'tensor cores' THEN [
            format('Products in fp32 take {} of a step, without tensor cores.', gpu_time),
            'TF32 is precise enough, and its kernels reach two thirds of their share of the peak.',
            'Allow TF32, such as with `torch.set_float32_matmul_precision("high")`.'
        ]
        WHEN 'fused optimizer' THEN [
            format('The optimizer takes {} in {:g} kernels.', gpu_time, launches),
            'Fused, it takes 40% of its time on the GPU and 15% on the host.',
            if(
                has_fused_option,
                'Give the optimizer `fused=True`.',
                'Fuse the optimizer: with `fused=True` if it has that, or else by compiling it.'
            )
        ]
        WHEN 'fusion' THEN [
            format(
                'Elementwise kernels that follow another take {} of a step, and {} on the host.',
                gpu_time,
                coalesce(host_time, 'no time')
            ),
            'Fused into the kernel before it, each keeps a quarter of its time, and no launch.',
            'Fuse elementwise chains, such as with `torch.compile`. See `fusion_candidates`.'
        ]
        WHEN 'pinned copies' THEN [
            format('Copies of pageable memory take {} of a step.', gpu_time),
            'From pinned memory they take 40% of that.',
            'Pin the host''s memory, such as with `DataLoader(pin_memory=True)`.'
        ]
        WHEN 'overlap copies' THEN [
            format('Copies on the streams of the kernels take {} of a step.', gpu_time),
            'All of them can run beside other work, so this is an upper limit.',
            'Copy pinned memory a step ahead, on a stream of its own.'
        ]
        WHEN 'overlap communication' THEN [
            format('Transfers between the ranks take {} of a step.', gpu_time),
            'All of them can run beside other work, so this is an upper limit.',
            'Start collectives earlier, such as with smaller buckets or `async_op=True`.'
        ]
        WHEN 'on time' THEN [
            format('The others wait for these ranks: {}.', listed_ranks),
            'They become as quick as the others.',
            format('Make the late ranks ({}) punctual. See `stragglers`.', listed_ranks)
        ]
    END AS texts
    FROM measured, (SELECT steps_differ, kind FROM _replays WHERE run = $run)
)

SELECT fix, texts[1] AS evidence, texts[2] AS assumption, texts[3] AS advice
FROM worded
WHERE texts IS NOT NULL
