"""CSV options as the Python package spells them."""

import lakegate
import pytest


def test_a_refusal_names_keywords_that_resolve_it(lake):
    source = lake.path(lake.write("in.csv", "a,1\n'b,c',2\nnil,4\nTotal,7\nend of report,\n"))
    options = {"quote": "'", "null": ["nil"], "schema": "k STRING, n INT"}
    with pytest.raises(lakegate.Refused, match="no_header=True.* header=True"):
        lakegate.write(lake.path("t"), source, **options)
    with pytest.raises(lakegate.Refused, match='skip_footer=2 .* totals="keep"'):
        lakegate.write(lake.path("t"), source, header=False, **options)
    lakegate.write(lake.path("t"), source, header=False, skip_footer=2, **options)
    rows = lakegate.Table(lake.path("t")).to_arrow().to_pylist()
    assert {row["n"]: row["k"] for row in rows} == {1: "a", 2: "b,c", 4: None}
