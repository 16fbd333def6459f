import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shature import ShaTureError
from shature.io import tables
from shature.io.tables import make_pair_name, read_annotations, read_pairs

POINTS = np.column_stack([np.arange(18) * 10.0 + 20, np.arange(18) * 20.0 + 30])


@pytest.mark.parametrize(
    "text",
    [
        "from,to\na/1.jpg,b.jpg\n",
        "\ufeffFrom;To\r\na\\1.jpg;b.jpg\r\n;\r\n",
        'My pairs\n\nn\tto\tfrom\n1\t"b.jpg"\t a/1.jpg\n',
        'from,to,note\na/1.jpg,b.jpg,"two\nlines"\n',
        '"from";"to"\n"a/1.jpg" ;"b.jpg"',
    ],
)
def test_every_pair_table_dialect_gives_the_same_pairs(tmp_path, text):
    (path := tmp_path / "pairs.csv").write_text(text, "utf-8")
    assert read_pairs(path) == [("a/1.jpg", "b.jpg")]
    assert make_pair_name(*read_pairs(path)[0]) == "a_1___b.png"


@pytest.mark.parametrize("line", ["a.jpg:{y}:{x}", "a.jpg: {y}: {x}", "a.jpg:{y}:{x},,,\r\n,,,,", '"a.jpg:{y}:{x}"'])
def test_annotations_give_y_first_and_minus_one_for_missing(tmp_path, line):
    x, y = ([-1, *axis[1:]] for axis in POINTS.astype(int).T.tolist())
    (path := tmp_path / "a.csv").write_text("name:keypoints_y:keypoints_x\n" + line.format(x=x, y=y))
    points = read_annotations(path)["a.jpg"].points
    assert np.isnan(points[0]).all()
    assert np.array_equal(points[1:], POINTS[1:])


def test_a_short_annotation_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "a.csv").write_text("name:keypoints_y:keypoints_x\na.jpg:[1, 2]:[3, 4]\n")
    with pytest.raises(ShaTureError, match="Line 2"):
        read_annotations(path)


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_utf16_with_any_line_ending_is_decoded(tmp_path, newline):
    (path := tmp_path / "pairs.txt").write_bytes(f"from\tto{newline}Zoë.jpg\t写真.jpg{newline}".encode("utf-16"))
    assert read_pairs(path) == [("Zoë.jpg", "写真.jpg")]


@pytest.mark.parametrize("row_count", [2, 10_000])
@pytest.mark.parametrize("row", ['"a.jpg,b.jpg,', 'a.jpg,b.jpg,"note'])
def test_an_unmatched_quote_is_reported_with_its_line(tmp_path, row, row_count):
    (path := tmp_path / "pairs.csv").write_text(f"from,to,note\nc,d,\n{row}\n" + "first.jpg,second.jpg,\n" * row_count)
    with pytest.raises(ShaTureError, match=r"Line 3 of .* unmatched"):
        read_pairs(path)


@pytest.mark.parametrize("read_table", [read_pairs, read_annotations])
@pytest.mark.parametrize(
    ("text", "cause"),
    [("a\n" * 11, "more than 10 lines"), ("a:[" * 40_000, "Line 1 .* characters")],
    ids=["lines", "characters"],
)
def test_an_oversized_table_is_refused(tmp_path, monkeypatch, read_table, text, cause):
    monkeypatch.setattr(tables, "MAX_LINE_COUNT", 10)
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(ShaTureError, match=cause):
        read_table(path)


TOKENS = st.sampled_from(["from", "to", "a.jpg", "keypoints_y", str(list(range(18))), "nan", *',;\t"\n\r\0:[]é'])


@pytest.mark.parametrize("read_table", [read_pairs, read_annotations])
@given(st.sampled_from(["", "from,to\n", "name:keypoints_y:keypoints_x\n"]), st.lists(TOKENS, max_size=30))
def test_any_text_gives_rows_or_a_shature_error(tmp_path_factory, read_table, header, tokens):
    (path := tmp_path_factory.getbasetemp() / "table.csv").write_text(header + "".join(tokens), "utf-8")
    with contextlib.suppress(ShaTureError):
        assert read_table(path)
