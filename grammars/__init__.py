"""The grammar of scripts."""
