"""The named analyses, one per .sql file. Their names, parameters and columns are public; this Python is not."""
