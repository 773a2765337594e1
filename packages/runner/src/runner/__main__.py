"""`python -m runner`, which is how torchrun starts it."""

from runner.cli import main

main()
