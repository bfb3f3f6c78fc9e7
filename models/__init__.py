"""The mathematics: no files, Spark or Airflow."""
