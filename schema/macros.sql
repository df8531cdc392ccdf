-- Whether two tag maps agree on every key that both have.
CREATE MACRO _tags_agree(_a, _b) AS
    NOT coalesce(list_bool_or(list_transform(map_keys(_a), lambda _key: _a[_key] <> _b[_key])), false);

-- A source's rank: from a `rank` tag, else from the file or its name.
CREATE MACRO _rank(_tags, _stored_rank) AS
    coalesce(try_cast(_tags['rank'] AS INTEGER), _stored_rank);

-- A tool's declaration, from its JSON.
CREATE MACRO _declared(_json) AS
    from_json(_json, '{
        "title": "VARCHAR", "priority": "INTEGER", "has_clock": "BOOLEAN", "replays": "BOOLEAN",
        "adds": ["VARCHAR"], "shortens_names": "BOOLEAN", "splits_captures": "BOOLEAN",
        "exports": ["VARCHAR"], "timeline_command": "VARCHAR", "counters_command": "VARCHAR"
    }');

-- A 62-bit hash of text. Unlike `hash`, it is the same in every version of DuckDB.
CREATE MACRO _stable_hash(_text) AS
    (md5_number_lower(_text) >> 2)::BIGINT;

-- A small number as one that looks random, so that sums over different sets of them differ.
CREATE MACRO _scrambled(_number) AS
    (_number * 48271 + 11) % 2147483647 * ((_number * 69621 + 7) % 2147483647) % 2147483647;

-- Start of bin `_bin` when `_span` nanoseconds from `_origin` are cut into `_n` bins.
CREATE MACRO _bin_edge(_bin, _origin, _span, _n) AS
    _origin + _bin * _span // _n;

-- The bin that holds the time `_at`: the inverse of `_bin_edge`.
CREATE MACRO _bin_of(_at, _origin, _span, _n) AS
    ((_at - _origin + 1) * _n - 1) // _span;

-- Where the part of a launch begins that no earlier launch on its GPU covers.
CREATE MACRO _uncovered_start(_start, _gap) AS
    if(_gap < 0, _start - _gap, _start);

-- How long that part is.
CREATE MACRO _uncovered_length(_duration, _gap) AS
    if(_gap < 0, greatest(_duration + _gap, 0), _duration);

-- Class of a SASS opcode: fma, tensor, global, shared, tma, control or misc.
CREATE MACRO opcode_class(opcode) AS CASE
    WHEN regexp_full_match(opcode, '(F|D)(FMA|ADD|MUL)(32I|2)?|H(FMA|ADD|MUL)2(_32I)?') THEN 'fma'
    WHEN regexp_full_match(opcode, '[A-Z]*MMA') THEN 'tensor'
    WHEN opcode IN ('LDG', 'STG', 'LDGSTS', 'ATOMG', 'RED', 'REDG') THEN 'global'
    WHEN opcode IN ('LDS', 'STS', 'LDSM', 'STSM', 'ATOMS') THEN 'shared'
    WHEN regexp_full_match(opcode, '(UTMA|UBLK).*') THEN 'tma'
    WHEN regexp_full_match(opcode, 'BRA|BRXU?|JMP|JMXU?|CALL|RET|EXIT|BREAK|BSSY|BSYNC|WARPSYNC|BAR|MEMBAR|DEPBAR|KILL')
        THEN 'control'
    WHEN opcode IS NOT NULL THEN 'misc'
END;

-- Whether a user's text names a kernel: its whole name, or its function's name without namespace and arguments.
CREATE MACRO _is_kernel(_name, _text) AS
    _text IS NULL OR _name = _text
    OR regexp_matches(_name, '^(void |.*::type )?((\w+|<?unnamed>|\(anonymous namespace\))::)*' || regexp_escape(_text) || '($|[<(\[])');

-- Any value as a SQL literal.
CREATE MACRO _quoted(_value) AS
    coalesce('''' || replace(_value::VARCHAR, '''', '''''') || '''', 'NULL::VARCHAR');

-- A part as a percentage of a whole; NULL if the whole is 0.
CREATE MACRO _percent(_part, _whole) AS
    100 * _part / nullif(_whole, 0);

-- Whether a range marks one step of a loop.
CREATE MACRO _is_step(_name) AS
    regexp_full_match(_name, '(?i)(ProfilerStep|(train(ing)?[ _]?)?step|iter(ation)?)[ _#:=-]*\d*');

-- A range's name, less the number if it marks a step.
CREATE MACRO _without_step_number(_name) AS
    if(_is_step(_name), regexp_replace(_name, '[ _#:=-]*\d+$', ''), _name);

-- Whether a name matches the user's `step_pattern`. An invalid pattern matches nothing.
CREATE MACRO _matches_pattern(_name, _pattern) AS
    coalesce(try(regexp_matches(_name, _pattern)), false);

-- Whether a range is a library's own, which marks neither a step nor a phase.
CREATE MACRO _is_library_range(_name) AS
    regexp_matches(_name, '^(cub::|thrust::|nccl[:A-Z]|gloo:|Thunk:)')
    OR regexp_matches(_name, '^(cublas|cudnn|cufft|cusparse|cusolver)')
    OR regexp_matches(_name, '^(Torch-Compiled |TorchDynamo |## Call )|\(dynamo_timed\)$');

-- Whether a kernel waits for another rank, so that replaying it hangs. `record` has this pattern.
CREATE MACRO _waits_for_peers(_name) AS regexp_matches(
    _name,
    'nccl|rccl|msccl|nvshmem|rocshmem|deep_?ep|pplx|cross_device_reduce|multimem_|[aA]ll_?[rR]educe'
);

-- Whether a kernel is named like one of a backward pass.
CREATE MACRO _is_gradient(_name) AS
    regexp_matches(_name, '(?i)backward|(^|[^a-z])bwd|[dw]grad|_grad_|(?-i:cutlassB_)');

-- The requests that a range of vLLM or TensorRT-LLM says it prefills; NULL for any other range.
CREATE MACRO _prefilled_requests(_name) AS coalesce(
    try_cast(regexp_extract(_name, '^execute_(?:\d+_)?context_(\d+)\(', 1) AS BIGINT),
    try_cast(regexp_extract(_name, '_forward_step[ \d]*: (\d+) ctx reqs,', 1) AS BIGINT)
);

-- The requests that it says it decodes.
CREATE MACRO _decoded_requests(_name) AS coalesce(
    try_cast(regexp_extract(_name, '^execute_.*\)_generation_(\d+)\(', 1) AS BIGINT),
    try_cast(regexp_extract(_name, '_forward_step[ \d]*: .* (\d+) gen reqs', 1) AS BIGINT)
);

-- The kind of step that a serving framework's range marks; NULL for any other range.
CREATE MACRO _served_kind(_name) AS CASE
    -- SGLang's ranges name their mode.
    WHEN regexp_matches(_name, '^step\[(EXTEND|PREFILL|SPLIT_PREFILL)\b') THEN 'prefill'
    WHEN regexp_matches(_name, '^step\[(DECODE|TARGET_VERIFY)\b') THEN 'decode'
    WHEN regexp_matches(_name, '^step\[MIXED\b') THEN 'mixed'
    WHEN regexp_matches(_name, '^step\[[A-Z][A-Z_\d]*( bs=|\])') THEN 'other'
    WHEN _prefilled_requests(_name) > 0 THEN if(_decoded_requests(_name) > 0, 'mixed', 'prefill')
    WHEN _prefilled_requests(_name) = 0 THEN if(_decoded_requests(_name) > 0, 'decode', 'other')
END;

-- The requests in that step, where its range says.
CREATE MACRO _served_batch(_name) AS coalesce(
    _prefilled_requests(_name) + _decoded_requests(_name),
    try_cast(regexp_extract(_name, '^step\[\w+ bs=(\d+)', 1) AS BIGINT)
);

-- Whether a range marks one micro-batch of a step.
CREATE MACRO _is_micro_batch(_name) AS
    regexp_full_match(_name, '(?i)(micro[ _-]?(batch|step)|accum[a-z_ ]*step)[ _#:=-]*\d*');

-- Whether a range's number counts a loop's turns. That of `layer 3` is a place in the program.
CREATE MACRO _is_numbered_turn(_name) AS
    regexp_full_match(_name, '(?i)(req(uest)?|query|batch|sample|token|frame|epoch)[ _#:=-]*\d+');

-- What bounds a kernel, from its shares of the two peaks.
CREATE MACRO _bound(_compute, _memory) AS
    CASE
        WHEN _compute < 60 AND _memory < 60 THEN 'latency'
        WHEN _compute >= _memory THEN 'compute'
        WHEN _compute < _memory THEN 'memory'
    END;

-- An aggregate: the memory units that are busiest for a tenth of a kernel's time or more.
CREATE MACRO _memory_units(_unit, _weight) AS
    nullif(concat_ws(
        ' or ',
        if(sum(if(_unit = 'DRAM', _weight, NULL)) * 10
            >= sum(if(_unit IS NULL, 0, _weight)), 'DRAM', NULL),
        if(sum(if(_unit = 'L2', _weight, NULL)) * 10
            >= sum(if(_unit IS NULL, 0, _weight)), 'L2', NULL),
        if(sum(if(_unit = 'L1', _weight, NULL)) * 10
            >= sum(if(_unit IS NULL, 0, _weight)), 'L1', NULL),
        if(sum(if(_unit = 'shared memory', _weight, NULL)) * 10
            >= sum(if(_unit IS NULL, 0, _weight)), 'shared memory', NULL)
    ), '');

-- An architecture in one spelling. Triton writes sm_90 as sm90 or 90, and AMD's tools may append
-- a target's features, as in gfx90a:xnack-.
CREATE MACRO _arch(_name) AS
    regexp_replace(split_part(_name, ':', 1), '^(?:sm_?)?(\d+[af]?)$', 'sm_\1');

-- How the fused sampler is split: its name, the phases of its Proton scopes and of the time outside
-- them, and the tag that pairs it with its trace.
CREATE MACRO _fused_sampler() AS {
    'fused_pattern': 'fused_mm_sample',
    'scope_phases': '{"mask": "sampling", "sample": "sampling", "store": "sampling", '
        || '"setup": "other", "tile-mgmt": "other"}',
    'rest_phase': 'matmul',
    'usual_tag': 'bsz'
};

-- Whether a host call launches a whole graph.
CREATE MACRO _is_graph_launch(_call_name) AS
    _call_name LIKE '%GraphLaunch%';

-- The names in a stored range path, less those of steps, micro-batches and other turns, whose
-- numbers no two processes share.
CREATE MACRO _without_steps(_path) AS
    coalesce([
        _name FOR _name IN string_split(_path, chr(31))
        IF NOT (_is_step(_name) OR _is_micro_batch(_name) OR _is_numbered_turn(_name))
    ], []);

-- How many items two lists share at their start.
CREATE MACRO _common_prefix(_a, _b) AS
    list_position([(_a[_i] = _b[_i]) IS true FOR _i IN range(1, length(_a) + 2)], false) - 1;

-- The keys of a process, and of its timeline on one GPU. The latter has 52 bits, so that a double
-- holds it and the ids that are counted from it.
CREATE MACRO _process_key(_source_id, _process_id) AS
    (hash(_source_id, _process_id) >> 2)::BIGINT;

CREATE MACRO _timeline_key(_source_id, _process_id, _device) AS
    (hash(_source_id, _process_id, _device) >> 12)::BIGINT;

-- One spelling of a collective, from the name of its call or its kernel; NULL if it is none.
CREATE MACRO _collective_name(_text) AS
    CASE
        WHEN regexp_matches(_text, '(?i)reduce_?scatter') THEN 'reduce_scatter'
        WHEN regexp_matches(_text, '(?i)(all|quick|cross_device)_?reduce') THEN 'all_reduce'
        WHEN regexp_matches(_text, '(?i)all_?gather') THEN 'all_gather'
        WHEN regexp_matches(_text, '(?i)all_?(to|2)_?all') THEN 'all_to_all'
        WHEN regexp_matches(_text, '(?i)broadcast|bcast') THEN 'broadcast'
        WHEN regexp_matches(_text, '(?i)send_?recv') THEN 'send_recv'
        ELSE nullif(lower(regexp_extract(
            _text, '(?i)^(?:nccl(?::|\w*Kernel_)?)?(reduce|send|recv|gather|scatter)(?:$|[_ ])', 1
        )), '')
    END;

-- A module's class: `Linear` for `Linear_5`.
CREATE MACRO _module_class(_module) AS
    regexp_replace(_module, '_\d+$', '');

-- What a sentence calls a step of this kind.
CREATE MACRO _step_noun(_kind) AS
    CASE _kind WHEN 'other' THEN 'step' WHEN 'train' THEN 'training step' ELSE _kind || ' step' END;

-- The part of a step that takes longest. `_idle` is the time that waits for the host, and
-- `_queued` the idle time before work that was already launched.
CREATE MACRO _longest_part(_compute, _communication, _copy, _idle, _queued) AS
    CASE nullif(greatest(_compute, _communication, _copy, _idle, _queued), 0)
        WHEN _compute THEN 'compute'
        WHEN _idle THEN 'host'
        WHEN _communication THEN 'communication'
        WHEN _copy THEN 'copies'
        WHEN _queued THEN 'latency'
    END;

-- What bounds a step. Every other part counts only where it is exposed, but compute can hide what
-- the step waits for, which the critical path shows. A GPU that waits for the host for under 15%
-- of the step would gain little from a quicker one.
CREATE MACRO _step_bound(_path_bound, _longest, _waiting_pct) AS
    CASE
        WHEN _longest IS DISTINCT FROM 'compute' OR _path_bound IS NULL THEN _longest
        WHEN _path_bound = 'host' AND _waiting_pct < 15 THEN _longest
        ELSE _path_bound
    END;

-- How many elements a tensor of this shape has; NULL if an axis is unknown.
CREATE MACRO _elements(_shape) AS
    CASE
        WHEN len(_shape) = 0 THEN 1
        WHEN list_count(_shape) = len(_shape) AND list_min(_shape) >= 0 THEN list_product(_shape)
    END;

-- A convolution's setting for one axis. A single value stands for every axis.
CREATE MACRO _along(_setting, _axis) AS
    coalesce(_setting[_axis], _setting[1]);

-- A sum that is NULL if any of its terms is.
CREATE MACRO _whole_sum(_term) AS
    CASE WHEN count(_term) = count(*) THEN sum(_term) END;

-- A Triton constant, which is logged as Python prints it, as a number. NULL if it is not one.
CREATE MACRO _constant_number(_text) AS
    CASE _text WHEN 'True' THEN 1 WHEN 'False' THEN 0 ELSE try_cast(_text AS DOUBLE) END;

-- Whether a tag map holds the tag that a user wrote as KEY=VALUE.
CREATE MACRO _has_tag(_tags, _text) AS
    list_contains([_tag.key || '=' || _tag.value FOR _tag IN map_entries(_tags)], _text) IS true;

-- The 97.5% point of Student's t, for a two-sided 95% interval. From four degrees of freedom on,
-- the Cornish-Fisher series is within 0.2% of it.
CREATE MACRO _t_quantile(_freedom) AS
    CASE
        WHEN _freedom >= 4 THEN
            1.959964 + 2.372272 / _freedom + 2.822499 / _freedom ** 2 + 2.555850 / _freedom ** 3
            + 1.589534 / _freedom ** 4
        WHEN _freedom >= 1 THEN [12.706205, 4.302653, 3.182446][floor(_freedom)::BIGINT]
    END;

-- Half the 95% interval of the difference of two means, by Student's pooled t. `_squares` is the
-- sum of the squared deviations of both samples from their own means.
CREATE MACRO _half_interval(_squares, _one_size, _other_size) AS
    _t_quantile(_one_size + _other_size - 2)
    * sqrt(_squares / (_one_size + _other_size - 2) * (1 / _one_size + 1 / _other_size));

-- Any text as a SQL identifier.
CREATE MACRO _identifier(_text) AS
    concat('"', replace(_text, '"', '""'), '"');

-- What goes before a name in the database of this alias. The empty alias is the current database.
CREATE MACRO _qualifier(_alias) AS
    if(_alias = '', '', '"' || replace(_alias, '"', '""') || '".');

-- SQL for a macro's rows on one run, with the run as their first column.
CREATE MACRO _call_on_run(_database, _name, _run, _arguments) AS (
    format(
        '(SELECT {0} AS run, COLUMNS(lambda c: c <> ''run'') FROM {1}(run := {0}{2}))',
        _quoted(_run),
        _qualifier(_database) || _identifier(_name),
        coalesce(array_to_string(list_transform(
            map_entries(_arguments),
            lambda _a: format(', {} := {}', _identifier(_a['key']), _quoted(_a['value']))
        ), ''), '')
    )
);

-- Whether a name is an annotation of PyTorch's, such as `## forward ##`, which is no operator.
CREATE MACRO _is_annotation(_name) AS
    coalesce(starts_with(_name, '## '), false);

-- The operators that can be told apart in an Inductor kernel's name, where `_` joins both the
-- operators and the words of each.
CREATE MACRO _fusible_operators() AS
    concat(
        '_adaptive_avg_pool2d|_fused_rms_norm|_log_softmax|_native_batch_norm_legit|',
        '_native_batch_norm_legit_functional|_native_batch_norm_legit_no_training|_safe_softmax|',
        '_scaled_dot_product_cudnn_attention|_scaled_dot_product_efficient_attention|',
        '_scaled_dot_product_flash_attention|_scaled_mm|_softmax|_to_copy|_unsafe_index|',
        '_unsafe_index_put|_unsafe_view|abs|add|addcdiv|addcmul|addmm|alias|all|amax|amin|any|',
        'arange|argmax|argmin|as_strided|as_strided_scatter|avg_pool2d|baddbmm|',
        'binary_cross_entropy|binary_cross_entropy_with_logits|bitwise_and|bitwise_not|bitwise_or|',
        'bitwise_xor|bmm|cat|ceil|clamp|clamp_max|clamp_min|clone|constant_pad_nd|convolution|',
        'copy|cos|cumsum|detach|div|elu|embedding|embedding_dense|empty|empty_like|eq|erf|exp|',
        'expand|exponential|fill|flip|floor|floor_divide|full|full_like|gather|ge|gelu|glu|gt|',
        'hardsigmoid|hardswish|hardtanh|index|index_add|index_put|index_select|isinf|isnan|le|',
        'leaky_relu|lerp|lift_fresh|linalg_vector_norm|log|log1p|log2|logical_and|logical_not|',
        'logical_or|logsumexp|lt|masked_fill|max|max_pool2d_with_indices|maximum|mean|min|minimum|',
        'mish|mm|mse_loss|mul|native_batch_norm|native_dropout|native_group_norm|',
        'native_layer_norm|ne|neg|new_full|new_ones|new_zeros|nll_loss|nll_loss2d|ones|ones_like|',
        'permute|pow|prepare_softmax_online|prod|rand|rand_like|randint|randn|randn_like|',
        'reciprocal|relu|remainder|repeat|repeat_interleave|roll|round|rsqrt|rsub|scalar_tensor|',
        'scatter|scatter_add|select|select_scatter|sgn|sigmoid|sign|silu|sin|slice|slice_scatter|',
        'softplus|sort|split|split_with_sizes|sqrt|squeeze|stack|sub|sum|t|tanh|threshold|',
        'transpose|tril|triu|unbind|unsqueeze|var|var_mean|view|where|zero|zeros|zeros_like'
    );

-- One of those, or its gradient, and the `_` after it. Reverse order tries
-- `index_put` before `index`.
CREATE MACRO _fused_operator_pattern() AS
    concat(
        '((?:',
        array_to_string(list_reverse(string_split(_fusible_operators(), '|')), '|'),
        ')(?:_forward|_backward_data|_backward)?)_'
    );

-- What an Inductor kernel's name has between `fused_` and its number.
CREATE MACRO _fused_part(_name) AS
    regexp_extract(_name, '^triton_[a-z]+_fused_(.+_)\d+$', 1);

-- The operators that an Inductor kernel fuses. NULL unless all of its name is understood.
CREATE MACRO _fused_operators(_name) AS
    CASE
        -- An in-place operator, such as `copy_`, leaves a second `_`.
        WHEN regexp_full_match(
            regexp_replace(_fused_part(_name), _fused_operator_pattern(), '|', 'g'), '(\|_?)+'
        )
            THEN regexp_extract_all(_fused_part(_name), _fused_operator_pattern(), 1)
    END;

-- The rows of `catalog` on a team's own tables, as JSON. A warehouse that has any replaces it.
CREATE MACRO _own_table_descriptions() AS
    '[]';
