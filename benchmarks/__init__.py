"""Speed beside other topic-model libraries: `python -m benchmarks DATA [cases]`."""
