"""Many ledgers in one place: a shared PostgreSQL database, or a folder of Parquet files. See docs/fleet.md."""
