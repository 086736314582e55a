"""Many replays of one log, one for each model, setting and seed, on local processes or a Dask cluster."""
