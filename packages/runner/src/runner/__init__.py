"""fewmotion's wiring: params, datasets, training, evaluation, reports and the command line."""
