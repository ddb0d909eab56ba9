"""Q-products and full conditionals."""
