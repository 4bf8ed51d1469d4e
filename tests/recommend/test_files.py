import csv
import gzip

import numpy as np
import polars as pl
import pytest

from fastml import Popularity, Ratings

from .data import triples

WANTED = [("1", "0195153448", 3.5), ("1", "7", 0), ("2", "7", 4)]
PLAIN = "1,0195153448,3.5\n1,7,0\n2,7,4\n"
HEADED = "userId,movieId,rating\n" + PLAIN


@pytest.fixture
def read(tmp_path):
    def read(text, name="r[1]*.csv", **how):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Ratings.read(tmp_path / name, **how)

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(
            text.replace(",", mark)
            for text in (PLAIN, HEADED)
            for mark in [",", "\t", "::", "|", " ", ", ", "  "]
        ),
        *(HEADED.replace("\n", end) for end in ["\r\n", "\r", ",\n", "\n\n", "\n,,\n", "\n  \n"]),
        *(
            title + HEADED
            for title in [
                "\ufeff",
                "Ratings, 2024\n\n",
                "Ratings,,\n,,\n",
                '"Two\nlines"\n',
                "sep=,\n",
            ]
        ),
        "# exported\n" + PLAIN,
        HEADED.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", ";").replace(".", ","),
        HEADED.replace("3.5", '"3,5"'),
        HEADED.upper().rstrip(),
        HEADED + "3,8,\n4,9,N/A\n",
        '"User-ID";"ISBN";"Book-Rating"\n"1";"0195153448";"3.5"\n"1";"7";"0"\n"2";"7";"4"\n',
        ",Stars,Product,Customer No\n0,3.5,0195153448,1\n1,0,7,1\n2,4,7,2\n",
        ",0195153448,7\n1,3.5,0\n2,,4\n",
        "My grid\nuser,0195153448,7\n1,3.5,0\n2,,4\n",
        "7,0195153448,user\n0,3.5,1\n4,,2\n",
        HEADED.replace("3.5", "\uff13.\uff15"),
        HEADED.replace("\n", ",\n").replace("rating,", "rating,date"),
        "movie,1,2\n0195153448,3.5,\n7,0,4\n",
    ],
)
def test_layouts(read, text):
    assert sorted(triples(read(text))) == WANTED


def test_encodings_and_archives(read):
    text = "user;item;rating\nJosé;Léon;4\n"
    for encoding in "latin-1", "utf-16":
        assert triples(read(text.encode(encoding), encoding=encoding)) == [("José", "Léon", 4)]
    with pytest.raises(ValueError, match="line 2 is not utf-8 text; pass its encoding"):
        read(text.encode("latin-1"))
    assert sorted(triples(read(gzip.compress(HEADED.encode()), "r.csv.gz"))) == WANTED


def test_amazon_has_the_item_first(read):
    assert triples(read("B000FA64PK,A3SPTOKDG7WBLN,5.0,1400000000\n")) == [
        ("A3SPTOKDG7WBLN", "B000FA64PK", 5)
    ]


def test_quotes_inside_ids(read):
    assert (
        read('"u";"a\\"b";"1"\n').items.tolist() == read('u,"a""b",1\n').items.tolist() == ['a"b']
    )
    assert read('u\t"Weird Al" Y\t1\n').items.tolist() == ['"Weird Al" Y']


def test_stray_quotes_swallow_no_rows(read):
    rows = [f"{i}\t{i}\t1\n" for i in range(2000)]
    rows[500], rows[1500] = '500\t"Heroes\t1\n', '1500\tBlue Monday 12"\t1\n'
    assert len(read("".join(rows))) == 2000


def test_a_shops_columns(read):
    text = "Customer,product_name,stock,Qty,Rate,Amount\n"
    text += "1,a,9,2,100,200\n1,a,7,3,100,300\n,a,4,1,1,1\n"
    ratings = read(text, skip_blank_ids=True)
    assert (triples(ratings), ratings.n_blank) == ([("1", "a", 5)], 1)
    assert ratings.columns == {"user": "Customer", "item": "product_name", "rating": "Qty"}
    assert read("user,item,total_plays\na,b,7\n").values.tolist() == [7]
    assert read("user,item,liked\na,b,True\na,c,FALSE\n", rating="liked").values.tolist() == [1, 0]
    assert triples(read("user,a,b,c,d\nu,5,0,0,0\n", missing=0)) == [("u", "a", 5)]
    with pytest.raises(ValueError, match="may be a header or a rating"):
        read("ann,034545104X\nbo,0195153449\n", user=0, item=1)


def test_late_rows_do_not_take_the_first_ones_types(read):
    ratings = read("".join(f"{i},{i},4\n" for i in range(50_000)) + "007,x,3.5\n")
    assert ("007", "x", 3.5) in triples(ratings)


def test_columns_by_name_or_position(read):
    assert triples(read("a,b,c\nx,y,2\n", user="B", item="a", rating="c")) == [("y", "x", 2)]
    assert triples(read("x,y,2\n", user=1, item=0, rating=False)) == [("y", "x", 1)]
    assert triples(read("x,y,1400000000\nx,y,1400000001\n")) == [("x", "y", 2)]
    assert triples(read("customer,sku,qty\nx,y,2\nx,y,3\n")) == [("x", "y", 5)]


@pytest.mark.parametrize(
    ("cells", "how"),
    [
        (["1,234.5", "2,000"], {}),
        (["1.234,5", "2.000"], {}),
        (["1 234,5", "2'000"], {}),
        (["1234.5", "2,000"], {"decimal": "."}),
    ],
)
def test_thousands(read, cells, how):
    assert read("a;x;{}\nb;x;{}\n".format(*cells), **how).values.tolist() == [1234.5, 2000]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-02-13"),
        ("2024/2/1", "2024.02.13"),
        ("2024-02-01T01:00:00+01:00", "2024-02-13T00:00:00Z"),
        ("01.02.2024", "13.02.2024"),
        ("2/1/24 12:00 AM", "2/13/24 0:00"),
        ("1 Feb 2024", "Tuesday, February 13th, 2024"),
        ("2024年2月1日", "2024年2月13日"),
        ("20240201", "20240213"),
        ("45323", "45335"),
        ("20240201000000", "20240213000000"),
        ("2024-01-31 19:00:00 -0500", "2024-02-13 00:00:00 +0000"),
        ("Wed Jan 31 17:00:00 -0700 2024", "Tue Feb 13 00:00:00 +0000 2024"),
    ],
)
def test_dates(read, cells):
    times = read("user;item;date\na;x;{}\nb;x;{}\n".format(*cells)).times
    assert times.tolist() == np.array(["2024-02-01", "2024-02-13"], "M8[us]").tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("user,item,rating\n", "a header and no rows"),
        ("Title\n\n" + HEADED + "\n3,8,five\n", "line 8, column 'rating': 'five' is not a number"),
        (PLAIN * 200 + "3,8,inf\n", "line 601, column 2 .*'inf' is not a number"),
        ("1,2,five\n" + PLAIN, "line 1, column 2 .*'five' is not a number"),
        (HEADED + "3,9.78019E+12,1\n", "line 5.*a spreadsheet has rounded"),
        ("user,a,b\n1,,2\nTotal,0,2\n", "line 3.*a summary"),
        (HEADED + "\n3,8\n" + PLAIN, "line 6 does not have 3 columns"),
        ("3,8\n" + PLAIN, "line 1 does not have 3 columns"),
        (HEADED + "3,8,1,2\n" + PLAIN, "line 5 does not have 3 columns"),
        (HEADED + PLAIN * 200 + '3,"8,1\n' + PLAIN, "line 605 has a quote"),
        (HEADED + "Total,,7.5\n", "line 5, column 'movieId': it has no id"),
        ("a,b,c\n" + PLAIN, r"which of the columns \['a', 'b', 'c'\] is the user"),
        ("1,2,3,4,5,6\n" * 3, "no header, and any of the columns"),
        ("a\nb\n", "one column"),
        ("user,artist_id,track_name\na,b,c\n", "which of the columns .* is the item"),
        ("user,item,qty,avg_rating\na,b,1,2\n", "which of the columns .* is the rating"),
        ("user,item,Date,Time\na,b,2024-01-01,10:00\n", "which of the columns .* is the time"),
        ("user,item,watch_time\na,b,35\n", "whether the column 'watch_time' is the rating"),
        ("user,item,liked\na,b,False\n", "whether the column 'liked' is the rating"),
        ("user,tag\na,b\n", "which of the columns .* is the item"),
        (",usuario,pelicula,nota\n0,1,2,3\n1,1,5,4\n", "which of the columns .* is the user"),
        ("".join(f"{i},7,2,3\n" for i in range(30)), "first column may be an index"),
        ("0,1,2\n" + PLAIN * 9, "may be a header or a rating"),
        ("user,item\nNULL,a\n", "line 2.*no id.*skip_blank_ids"),
        ("user,item,date\na,x,23-12-30\n", "the year first or last"),
        ("user,a,b,c,d\nu,5,0,0,1\n", "pass missing=0"),
        ('user,item,qty\na,"x,1\nb,y",1\n', "line 2.*a quote is out of place"),
        ("%%MatrixMarket matrix\n3 3 1\n1 1 5\n", "Matrix Market"),
        ("user;item;plays\na;x;1,200\n", "line 2.*decimal mark or a thousands mark"),
        ("user,item,date\na,x,1/2/2024\n", "line 2.*the day or the month first"),
        ("user,item,date\na,x,2024-01-01\nb,x,soon\n", "line 3.*'soon' is not a date"),
        ("user,item,date\na,x,2024-01-01\nb,x,\n", "line 3.*no time"),
        ("PK\x03\x04", "workbook"),
        ("PAR1\0\0\0\0\0\0\0\0\0", "cannot read"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_parquet_keeps_its_types(tmp_path):
    pl.DataFrame({"item": ["07", "7"], "user": [2, 1], "rating": [1.5, 2]}).write_parquet(
        tmp_path / "r.pq"
    )
    ratings = Ratings.read(tmp_path / "r.pq")
    assert triples(ratings) == [(1, "7", 2), (2, "07", 1.5)]
    Popularity().fit(ratings).recommend().write(tmp_path / "top.parquet")
    assert pl.read_parquet(tmp_path / "top.parquet").rows() == [(1, "07", 1, 1), (2, "7", 1, 1)]


@pytest.mark.parametrize(("name", "delimiter"), [("top.csv", ","), ("top.tsv", "\t")])
def test_written_ids_stay_text(tmp_path, name, delimiter):
    ids = ["=1+1", "+cmd", "-2+3", "@a", "\tb", " =c", "-5", 'a,"b"\n', "007"]
    top = Popularity().fit(Ratings(["u"] * len(ids), ids)).recommend(exclude_seen=False)
    top.write(tmp_path / name)
    with open(tmp_path / name, newline="") as file:
        written = {row["item"] for row in csv.DictReader(file, delimiter=delimiter)}
    assert written == {f"'{id}" for id in ids[:6]} | set(ids[6:])
