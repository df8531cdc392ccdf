-- Why a run supports no prediction, as a sentence.
SELECT
    run,
    kind,
    refusal,
    'No prediction is possible. ' || CASE refusal
        WHEN 'no calls' THEN 'The capture lacks the CUDA calls that launched its work.'
        WHEN 'threads' THEN 'Several threads launch at once, and no capture shows how they wait.'
        WHEN 'cycle' THEN 'The recorded waits contradict each other.'
        WHEN 'unsteady' THEN 'Its steps do not take as long again when they are replayed in a loop.'
        ELSE format(
            'For {:.0f}% of a step, work waits for something that the capture does not show, '
            || 'such as another process on the GPU or a stream inside a CUDA graph.',
            unexplained_pct
        )
    END AS reason
FROM _replays
WHERE refusal IS NOT NULL
