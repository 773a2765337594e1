"""Networks as params describe them, their checkpoints, and the one path from a video to features."""
