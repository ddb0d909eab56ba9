"""C sources and their Jinja templates."""
