"""Dask clusters of real worker processes, which stay on loopback."""

from contextlib import contextmanager


@contextmanager
def local_cluster(workers=2, threads=1, allowed_failures=3):
    """Give its `scheduler_address` to the product."""
    import dask
    from distributed import LocalCluster

    settings = {
        "distributed.scheduler.allowed-failures": allowed_failures,
        # Otherwise a worker that happens to be restarting 15 s after an earlier death is given up for good.
        "distributed.deploy.lost-worker-timeout": "1h",
    }
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
    ):
        yield cluster
