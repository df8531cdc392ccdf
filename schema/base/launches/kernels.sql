-- One row per kernel that a run launched, under any spelling. Join it on `run` and `kernel_id`.
SELECT
    run,
    kernel_id,  -- Key of the kernel, the same in every tool and run of the warehouse.
    min(kernel_key) AS kernel_key,
    max((length(kernel_name), kernel_name))[2] AS kernel_name,  -- The fullest spelling.
    list_sort(list(kernel_name)) AS spellings,  -- Every spelling.
    -- The short name that tables print. It has the words that tell it from the run's other
    -- kernels, so match the kernels of two runs by `kernel_id`.
    min(kernel_label) AS kernel_label
FROM _kernel_names
WHERE is_launched
GROUP BY run, kernel_id
