"""Reports over many runs. Each reads only the documented views, in SQL that PostgreSQL and DuckDB also take."""
