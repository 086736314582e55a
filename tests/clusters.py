"""Dask clusters of real worker processes, which stay on loopback."""


def local_cluster(workers=2, threads=1):
    """Use it in a `with`, and give its `scheduler_address` to the product."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
