"""A team's own tables: one Parquet file each, in the warehouse's folder `tables`."""
