"""Files, frames and matrices to packed corpora."""
