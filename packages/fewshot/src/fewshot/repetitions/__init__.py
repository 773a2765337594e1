"""Finding the stretches of a recording that repeat, and counting their cycles. It needs no examples."""
