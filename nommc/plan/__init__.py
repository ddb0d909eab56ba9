"""How a model's conditionals are sampled."""
