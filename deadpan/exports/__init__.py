"""A verdict database as tidy tables, for pandas, R and DuckDB."""
