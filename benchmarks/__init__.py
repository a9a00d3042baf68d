"""Speed and accuracy benchmarks against MOA and River. Run one as `python -m benchmarks.<topic>`."""
