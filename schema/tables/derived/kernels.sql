-- Every name of a kernel in a run, and which kernel it is. `source_id` is NULL.
CREATE TABLE _kernel_names (
    kernel_name VARCHAR,  -- Name as the tool spells it, demangled.
    kernel_id BIGINT,     -- The kernel under any spelling; see `kernels`.
    kernel_key VARCHAR,   -- The part of the name that every tool agrees on.
    is_launched BOOLEAN,  -- Whether the run has launches or totals under this name.
    kernel_label VARCHAR  -- The short name that tables print. No other kernel of the run has it.
);
