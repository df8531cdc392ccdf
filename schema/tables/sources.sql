-- Every stored table begins with `run VARCHAR` and `source_id BIGINT`, which these files leave out.

-- One row per ingested file.
CREATE TABLE _sources (
    path VARCHAR,                -- Where the file was when it was read.
    format VARCHAR,              -- Its format, recognised by content.
    tool VARCHAR,                -- What wrote it, such as nsys, torch or ncu; see `tools`.
    tags MAP(VARCHAR, VARCHAR),  -- From --tag and --pattern.
    rank INTEGER,                -- Rank that the file or its name gives.
    size_bytes BIGINT,           -- Size as read, before decompression.
    content_hash VARCHAR,        -- XXH3-128 of those bytes.
    modified_at TIMESTAMP,       -- When the file was last written, in UTC.
    launch_count BIGINT,         -- Launch records in the file.
    duration_ns BIGINT,          -- Their summed duration.
    rounding_ns DOUBLE,          -- How far printing may have moved that sum.
    start_ns BIGINT,             -- Start of the first launch.
    end_ns BIGINT,               -- End of the last launch.
    process_ids BIGINT[],        -- Processes that launched kernels, where the file names them.
    declaration VARCHAR,         -- The tool as its reader declares it: JSON with the fields of `Tool`.
    reader_version INTEGER,      -- Version of the reader that read it.
    reader_options MAP(VARCHAR, VARCHAR)  -- Options that it was read with, such as `decimal`.
);

-- One row per thing that ingest skipped or doubted.
CREATE TABLE problems (
    path VARCHAR,      -- The file.
    line BIGINT,       -- Line in the decompressed text, from 1, where the problem has one.
    severity VARCHAR,  -- `error`: the file is damaged here. `warning`: read in full, but worth a look.
    message VARCHAR    -- What is wrong, and what was done about it.
);

-- A GPU as one part of one source describes it.
CREATE TABLE _devices (
    device INTEGER,                -- The tool's number for the GPU.
    name VARCHAR,                  -- Product name.
    arch VARCHAR,                  -- Architecture, such as sm_90 or gfx90a.
    sm_count INTEGER,              -- Streaming multiprocessors.
    memory_bytes BIGINT,           -- Device memory.
    bandwidth_bytes_per_s DOUBLE,  -- Peak memory bandwidth.
    clock_hz DOUBLE                -- Peak SM clock.
);
