-- In the file's order. There may be millions, so they hold no text.
SELECT
    source_id, process_id, thread_id, start_ns, duration_ns, sequence_number, is_backward,
    (hash(name, arguments, details) >> 2)::BIGINT AS text_id
FROM ranges
WHERE kind = 'operator' AND start_ns IS NOT NULL
