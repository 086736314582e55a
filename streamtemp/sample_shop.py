"""A generated grocery, with tastes, staples that run out, and things that are bought together.

`python -m streamtemp.sample_shop FOLDER` writes its orders.csv and products.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa

from streamtemp.errors import InputError
from streamtemp.sample import DAY, FIRST_DAY
from streamtemp.store.table_files import write_tables

_AISLES = {
    "drinks": ("tea", "coffee", "juice", "cola"),
    "bakery": ("bread", "bagels", "cake", "crackers"),
    "dairy": ("milk", "cheese", "butter", "yogurt"),
    "pantry": ("pasta", "sauce", "rice", "jam"),
    "snacks": ("crisps", "dip", "nuts", "chocolate"),
    "home": ("soap", "sponges", "bags", "foil"),
}
_BRANDS = "Acme", "Bell", "Corner", "Daily", "Early", "Fine", "Grove", "Harbour"
_GOODS = [good for goods in _AISLES.values() for good in goods]
_TOGETHER = {
    "tea": "milk",
    "coffee": "cake",
    "bread": "butter",
    "pasta": "sauce",
    "crisps": "dip",
    "crackers": "cheese",
}


def grocery(customers: int = 300, days: int = 90, seed: int = 0) -> tuple[pa.Table, pa.Table]:
    """Generate a shop's orders, with a row for each product in one, and its products.

    Examples
    --------
    >>> orders, products = grocery(customers=5, days=10)
    >>> orders.column_names, products.column_names
    (['customer', 'product', 'time'], ['product', 'name', 'aisle', 'brand', 'price', 'in_stock'])
    """
    random, size = np.random.default_rng(seed), len(_GOODS) * len(_BRANDS)
    products = {
        "product": [f"{good}-{brand}".lower() for good in _GOODS for brand in _BRANDS],
        "name": [f"{brand} {good}" for good in _GOODS for brand in _BRANDS],
        "aisle": [aisle for aisle, goods in _AISLES.items() for _ in range(len(goods) * len(_BRANDS))],
        "brand": _BRANDS * len(_GOODS),
        "price": random.integers(1, 10, size) - 0.01,
        "in_stock": random.random(size) < 0.9,
    }
    rows = []
    for customer in range(customers):
        tastes, brands = (
            random.dirichlet(np.full(len(_GOODS), 0.3)),
            random.dirichlet(np.full(len(_BRANDS), 0.4)),
        )
        usual = dict(zip(_GOODS, random.choice(_BRANDS, len(_GOODS), p=brands), strict=True))
        lasts, due = (
            dict(zip(_GOODS, random.integers(4, 25, len(_GOODS)), strict=True)),
            dict.fromkeys(_GOODS, 0),
        )
        for day in np.flatnonzero(random.random(days) < random.uniform(0.08, 0.3)).tolist():
            goods = [str(good) for good in random.choice(_GOODS, 6, p=tastes) if due[good] <= day]
            goods += [_TOGETHER[good] for good in goods if good in _TOGETHER and random.random() < 0.7]
            time = (FIRST_DAY + day) * DAY + int(random.integers(8 * 3600, 20 * 3600))
            for good in dict.fromkeys(goods):
                brand = usual[good] if random.random() < 0.7 else random.choice(_BRANDS, p=brands)
                due[good] = day + int(lasts[good])
                rows.append((time, f"c{customer}", f"{good}-{brand}".lower()))
    times, buyers, bought = zip(*sorted(rows), strict=True)
    orders = {"customer": buyers, "product": bought, "time": pa.array(times, pa.timestamp("s"))}
    return pa.table(orders), pa.table(products)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m streamtemp.sample_shop", description="Write a generated shop."
    )
    parser.add_argument("folder", type=Path, nargs="?", default=".", help="for orders.csv and products.csv")
    files = [parser.parse_args().folder / name for name in ("orders.csv", "products.csv")]
    if taken := [file for file in files if file.exists()]:
        parser.error(f"{taken[0]} exists. Name another folder.")
    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
        for file, table in zip(files, grocery(), strict=True):
            print(f"Wrote {write_tables(file, iter([table])):,} rows to {file}.")
    except (InputError, OSError) as error:
        parser.error(str(error))
