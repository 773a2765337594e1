"""One training loop, and the tasks that it runs: episodes, and plain classification."""
