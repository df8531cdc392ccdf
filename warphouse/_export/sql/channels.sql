-- The rows of `data`, in order. A later row of the same name is a fallback.
--   metric: an Nsight Compute metric, averaged over the bin's launches by their overlap with it
--   sample: an Nsight Systems GPU metric, averaged over the bin, or interpolated where the bin holds no sample
--   sass:   the share of an opcode class among the launches' instructions, weighted like a metric
FROM (VALUES
    ('pipe: tensor_op_hmma', 'metric', 'sm__pipe_tensor_op_hmma_cycles_active.avg.pct_of_peak_sustained_active', 100),
    ('pipe: tensor_op_hmma', 'metric', 'sm__pipe_tensor_subpipe_hmma_cycles_active.avg.pct_of_peak_sustained_active', 100),
    ('pipe: xu', 'metric', 'sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active', 100),
    ('pipe: fma', 'metric', 'sm__inst_executed_pipe_fma.avg.pct_of_peak_sustained_active', 100),
    ('pipe: alu', 'metric', 'sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_active', 100),
    ('pipe: lsu', 'metric', 'sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_active', 100),
    ('pipe: cbu', 'metric', 'sm__inst_executed_pipe_cbu.avg.pct_of_peak_sustained_active', 100),
    ('pipe: tma', 'metric', 'sm__inst_executed_pipe_tma.avg.pct_of_peak_sustained_active', 100),
    ('hit: l2', 'metric', 'lts__t_sector_hit_rate.pct', 100),
    ('atom: lts_atomic_input_pct', 'metric', 'lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed', 100),
    ('stall: short_scoreboard', 'metric', 'smsp__average_warps_issue_stalled_short_scoreboard_per_issue_active.ratio', 64),
    ('stall: barrier', 'metric', 'smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio', 64),
    ('pred_on_per_inst_ratio', 'metric', 'smsp__thread_inst_executed_pred_on_per_inst_executed.ratio', 1),
    ('gmem_coalesce_ratio', 'metric', 'l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio', 8),
    ('SMs Active [Throughput %]', 'sample', 'SMs Active [Throughput %]', 100),
    ('SMs Active [Throughput %]', 'sample', 'SM Active [Throughput %]', 100),
    ('DRAM Read Bandwidth [Throughput %]', 'sample', 'DRAM Read Bandwidth [Throughput %]', 100),
    ('DRAM Write Bandwidth [Throughput %]', 'sample', 'DRAM Write Bandwidth [Throughput %]', 100),
    ('Tensor Active [Throughput %]', 'sample', 'Tensor Active [Throughput %]', 100),
    ('sass_compute_fma', 'sass', 'fma', 1),
    ('sass_compute_tensor', 'sass', 'tensor', 1),
    ('sass_memory_global', 'sass', 'global', 1),
    ('sass_memory_shared', 'sass', 'shared', 1),
    ('sass_memory_tma', 'sass', 'tma', 1),
    ('sass_control', 'sass', 'control', 1),
    ('sass_misc', 'sass', 'misc', 1)
) AS channels(name, kind, source, divisor)
