import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from susiemix_ppl.report import tsv


@given(st.lists(st.tuples(st.none() | st.text(), st.floats()), max_size=4))
def test_rows_are_their_cells_spelled_one_by_one(rows):
    table = pd.DataFrame(rows, columns=["text", "x"], dtype=object).astype({"x": float})
    cells = [(tsv.inert(t or "") or "NA", f"{x + 0:.6g}".replace("nan", "NA")) for t, x in rows]
    assert tsv.as_rows(table.reindex(columns=["text", "absent", "x"])) == "".join(
        f"{text}\tNA\t{x}\n" for text, x in cells
    )
