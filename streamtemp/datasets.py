"""Public logs by name, fetched from their publisher once and kept in the user's cache folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from streamtemp.errors import InputError

SNAP = "https://snap.stanford.edu/data/"


@dataclass(frozen=True)
class Dataset:
    """A file at the publisher, its checksum, and the paper to cite for it."""

    file: str
    sha256: str
    credit: str


DATASETS = {
    "collegemsg": Dataset(
        "CollegeMsg.txt.gz",
        "50ae2d98ed3bad9ddb18dbd495a89e5e10cfb8f7e86932827db29fc41b41f9fa",
        "Panzarasa, Opsahl and Carley 2009",
    ),
    "email-eu": Dataset(
        "email-Eu-core-temporal.txt.gz",
        "f6cc93249978e59d1aba111b55ea10ec553917419a3be1210012b5db3580efa6",
        "Paranjape, Benson and Leskovec 2017",
    ),
    "bitcoin-otc": Dataset(
        "soc-sign-bitcoinotc.csv.gz",
        "6424ac981dad3a019f697fc1b9fcd85c19d8d9f039797758e9ffb6fea100c373",
        "Kumar et al. 2016",
    ),
}


def fetch(name: str, cache: str | os.PathLike[str] | None = None, publisher: str = SNAP) -> Path:
    """Download a public log, unless it is cached already, and return its path.

    `streamtemp replay` reads each of these logs with no flags. The checksum is verified on every call.

    Parameters
    ----------
    name : {"collegemsg", "email-eu", "bitcoin-otc"}
        The log. `DATASETS[name].credit` says whom to cite.
    cache : path, optional
        Where to keep the file. By default it is the `streamtemp` folder in the user's cache.
    publisher : str
        The address under which the file is found, if you use a mirror of SNAP.

    Returns
    -------
    pathlib.Path

    Raises
    ------
    InputError
        If the name is unknown, the download fails, or the file's checksum is wrong.

    Examples
    --------
    >>> fetch("collegemsg").name  # doctest: +SKIP
    'CollegeMsg.txt.gz'
    >>> fetch("college")
    Traceback (most recent call last):
        ...
    streamtemp.errors.InputError: There is no data set called 'college'. Choose from collegemsg, ...
    """
    import pooch

    dataset = DATASETS.get(name.lower())
    if not dataset:
        raise InputError(f"There is no data set called {name!r}. Choose from {', '.join(DATASETS)}.")
    url, folder = f"{publisher.rstrip('/')}/{dataset.file}", cache or pooch.os_cache("streamtemp")
    try:
        return Path(pooch.retrieve(url, f"sha256:{dataset.sha256}", dataset.file, folder))
    except ValueError as error:
        raise InputError(f"{url} does not have the expected checksum, so it was not kept.") from error
    except OSError as error:
        raise InputError(f"Could not fetch {url} ({error}). You can put a copy in {folder}.") from error
