"""Query results as files: training arrays and traces."""
