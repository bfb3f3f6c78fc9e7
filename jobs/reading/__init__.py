"""Users' files as Spark frames of clean values."""
