"""Long checks of accuracy and speed. Run each as `python -m benchmarks.NAME`."""
