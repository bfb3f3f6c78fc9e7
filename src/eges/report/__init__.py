"""A run's report, and the trend across days, as self-contained HTML."""
