import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtemp import Engine, InputError

EXPECTED = [
    {"node": "007", "name": "Café, dark", "tags": "hot|bitter"},
    {"node": "008", "name": "Jam", "tags": None},
]
PLAIN = 'sku,name,tags\n007,"Café, dark",hot|bitter\n008,Jam,\n'
FORMS = {
    "plain": PLAIN.encode(),
    "compressed": gzip.compress(PLAIN.encode()),
    "spreadsheet": "\ufeffsku;name;tags\r\n007;Café, dark;hot|bitter\r\n008;Jam;NULL\r\n".encode(),
    "titled": "Products\n\n# of today\nsku\tname\ttags\n007\tCafé, dark\thot|bitter\n\n008\tJam".encode(),
    "json": '{"sku": "007", "name": "Café, dark", "tags": ["hot", "bitter"]}\n{"sku": "008", "name": "Jam"}\n'.encode(),
}


def listed(path, **options):
    engine = Engine(model="recency")
    engine.catalog.update(path, **options)
    return engine.catalog.table().to_pylist()


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(form, tmp_path):
    (tmp_path / "catalog").write_bytes(FORMS[form])
    assert listed(tmp_path / "catalog") == EXPECTED


def test_parquet_with_lists_and_another_encoding(tmp_path):
    table = pa.table(
        {"sku": ["007", "008"], "name": ["Café, dark", "Jam"], "tags": [["hot", "bitter"], None]}
    )
    pq.write_table(table, tmp_path / "a")
    (tmp_path / "b").write_bytes(PLAIN.encode("utf-16"))
    assert listed(tmp_path / "a") == listed(tmp_path / "b", encoding="utf-16") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "needs a header"),
        (b"sku\n1\n2\n", "at least one attribute"),
        (b"sku,name\n", "no rows"),
        (b"1,tea\n2,jam\n", "must name the columns"),
        (b"sku,name,name\n1,a,b\n", "'name' twice"),
        (b"sku,name\n1,a\n2,b\n3,c,d\n", "Line 4 .* 3 fields, not 2"),
        (PLAIN.encode("latin-1"), "Line 2 .*--encoding"),
        (PLAIN.encode("utf-16"), "--encoding utf-16"),
        (b'{"sku": 1}\n{"sku"\n', "Line 2 .* not valid JSON"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "catalog").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        listed(tmp_path / "catalog")
