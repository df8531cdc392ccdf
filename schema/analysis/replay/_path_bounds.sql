-- What the critical path says of one GPU's steady steps of a kind. In a job, the path may run
-- through the kernels of a slower rank, which to the others is communication.
SELECT run, kind, bound AS path_bound
FROM _replays
WHERE processes = 1 OR bound = 'host'
