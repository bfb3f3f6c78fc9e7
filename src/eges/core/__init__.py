"""What every part shares. Needs no Spark, TensorFlow or Airflow."""
