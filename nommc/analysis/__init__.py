"""What is read off a model or a fit."""
