-- Each GPU's longest gap between two pieces of work.
SELECT DISTINCT ON (gpu) gpu, start_ns, start_ns + gap_ns AS end_ns
FROM drawn_idle
WHERE gap_ns > 0
ORDER BY gpu ASC, gap_ns DESC, start_ns ASC
