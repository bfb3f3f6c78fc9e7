"""The DAG's wiring. Imports neither Spark nor TensorFlow."""
