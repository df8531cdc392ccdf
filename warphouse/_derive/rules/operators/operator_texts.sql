SELECT
    *,
    hash(name, arguments, details) AS text_id,
    _stable_hash(concat(name, arguments)) AS work_id
FROM (SELECT DISTINCT source_id, name, arguments, details FROM ranges WHERE kind = 'operator')
