-- Matmul against sampling for each batch size and method, in Nsight Compute's times. The fused kernel is split by the
-- Proton trace of its batch size. Its setup and tile management count only in the total.
-- $run: a run ingested with `--pattern '*/bsz{bsz}/{method}.*'`
-- needs: sweep
SELECT
    try_cast(tags['bsz'] AS BIGINT) AS bsz,  -- Batch size.
    tags['method'] AS method,  -- The sampler.
    max(duration_ns) FILTER (phase = 'matmul') / 1000 AS matmul_us,  -- NULL if the fused kernel's trace or a scope is missing.
    max(duration_ns) FILTER (phase = 'sampling') / 1000 AS sampling_us,  -- Likewise.
    max(total_ns) / 1000 AS total_us  -- All kernels.
FROM phase_breakdown(
    $run,
    phases := '{"matmul": "gemm|gemv|nvjet", "sampling": ""}',
    fused := _fused_sampler()['fused_pattern'],
    scopes := _fused_sampler()['scope_phases'],
    rest := _fused_sampler()['rest_phase'],
    pair_on := _fused_sampler()['usual_tag'],
    replayed := true
)
WHERE tags['bsz'] IS NOT NULL AND tags['method'] IS NOT NULL
GROUP BY tags
ORDER BY bsz, method
