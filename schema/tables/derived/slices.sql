-- A long timeline's launches, added up by the equal slice of its time in which they begin.
-- Only what no earlier launch covers counts. If `n` divides `slices`, each of `n` bins is made of
-- whole slices.
CREATE TABLE _busy_slices (
    device INTEGER,   -- The GPU.
    slices INTEGER,   -- The number of slices that the source's time is cut into.
    since_ns BIGINT,  -- Start of the first launch.
    until_ns BIGINT,  -- End of the last.
    length_ns BIGINT  -- Their summed time.
);
