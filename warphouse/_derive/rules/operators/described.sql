-- The processes of which a source says where the program was.
SELECT source_id, process_id FROM ranges WHERE kind = 'operator'
UNION
SELECT source_id, process_id FROM python_calls
