-- Each request that PyTorch's allocator refused, why, and what to do about it.
-- Those after which the program asked for nothing more come first.
-- $run: the run
-- needs: allocation_history
WITH sizes AS (
    SELECT
        *,
        _size(requested_bytes) AS requested,
        _size(allocated_bytes) AS allocated,
        _size(reserved_bytes) AS reserved,
        _size(free_bytes) AS free,
        _size(device_free_bytes) AS device_free,
        _size(available_bytes) AS available,
        _size(outside_bytes) AS outside,
        _size(leaked_bytes) AS leaked
    FROM _failure_causes($run)
),

worded AS (
    SELECT
        *,
        CASE cause
            WHEN 'fragmentation' THEN format(
                'The allocator had {} free, but no piece of {} that it could use.', free, requested
            )
            WHEN 'process limit' THEN format(
                'The GPU had {} free, so a limit on the process stopped it at {}.',
                device_free,
                reserved
            )
            WHEN 'outside PyTorch' THEN format(
                '{} of the GPU was held outside PyTorch''s allocator.', outside
            )
            WHEN 'live tensors' THEN format(
                'Tensors held {}, which left no room for {}.', allocated, requested
            )
            WHEN 'live tensors or outside PyTorch' THEN format(
                'Tensors held {} of the {} that PyTorch could get, which left no room for {}. '
                || 'The snapshot lacks the GPU''s size: any more was held outside PyTorch.',
                allocated,
                available,
                requested
            )
            ELSE 'A trace cannot tell a limit on the process from memory held outside PyTorch.'
        END AS explanation,
        CASE
            WHEN requested_bytes > allocated_bytes
                THEN 'make this request smaller, as it exceeds all other tensors together.'
            ELSE 'hold less: `memory_parts` says whether a smaller batch or checkpointing can help.'
        END AS saving,
        CASE
            WHEN private_free_bytes > free_bytes / 2
                THEN 'Most of it is in private pools. Let CUDA graphs share one, or capture fewer.'
            WHEN other_stream_free_bytes > free_bytes / 2
                THEN 'Most of it belongs to other streams. Allocate on fewer streams.'
            WHEN pending_free_bytes > free_bytes / 2
                THEN 'Most of it waits for other streams. Synchronise with them sooner.'
            WHEN is_expandable
                THEN 'Expandable segments are on already. Allocate long-lived tensors first.'
            WHEN is_expandable IS NULL
                THEN 'Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, unless it is set.'
            ELSE 'Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.'
        END AS defragmenting
    FROM sizes
)

SELECT
    rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    requested_bytes,  -- The size that was asked for.
    allocated_bytes,  -- Memory in use then.
    reserved_bytes,  -- Memory that the allocator held, in use or cached.
    largest_free_bytes,  -- The largest free block that the request could have used.
    device_free_bytes,  -- Memory that the driver had free on the GPU.
    -- `live tensors`, `fragmentation`, `process limit` or `outside PyTorch`. Without the GPU's size
    -- it may be `live tensors or outside PyTorch`, and in a trace `unknown`.
    cause,
    was_survived,  -- Whether the program caught the error and asked for memory again.
    python_line,  -- The user's line that asked; a backward pass has none.
    operator_name,  -- The operator that asked, where known.
    holder_line,  -- The user's line whose blocks held most then.
    holder_bytes,  -- What they held.
    explanation,  -- The cause, in a sentence.
    CASE
        WHEN was_survived AND regexp_matches(operator_name, '(?i)conv(olution|\dd|_transpose)')
            THEN 'Probably none: cuDNN tries algorithms until one''s workspace fits.'
        ELSE concat_ws(
            ' ',
            if(was_survived, 'The program caught this and went on, so it may need none.', NULL),
            if(has_leak, format(
                'First stop the leak of {} at {}; see `memory_leaks`.',
                leaked,
                coalesce(leaking_line, 'an unknown line')
            ), NULL),
            CASE
                WHEN cause = 'fragmentation' THEN defragmenting
                WHEN cause = 'outside PyTorch'
                    THEN 'Look for other processes with `nvidia-smi`, and for other libraries.'
                WHEN cause = 'unknown' THEN 'Capture a snapshot with `warphouse record --memory`.'
                WHEN has_leak AND cause <> 'live tensors or outside PyTorch' THEN NULL
                WHEN cause = 'live tensors or outside PyTorch' THEN format(
                    'If the GPU has much more than {}, `nvidia-smi` says who holds it. If not, {}',
                    available,
                    saving
                )
                ELSE 'Try to ' || saving
            END,
            if(is_limited, '`set_per_process_memory_fraction` can raise the limit.', NULL)
        )
    END AS remedy,  -- What fits that cause.
    time_ns  -- When it failed, on the source's own clock.
FROM worded
ORDER BY was_survived, rank, device, failure_id DESC
