"""The stages, one module each, and what runs them."""
