"""Every table, view and macro, as commented SQL. The SQL objects are public; this package's Python is not."""
