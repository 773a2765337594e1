"""Drawing N-way K-shot episodes, and scoring a head on them."""
