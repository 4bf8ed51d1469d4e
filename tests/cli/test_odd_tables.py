"""Small tables whose rows or columns may be mistaken. A slash ends a line."""

from pathlib import Path

import pytest

ROWS = "a,5,3,4/b,7,9,1/c,1,2,7"
SHOPS = "shop,sales,cost,margin/a,40,4,.1/b,50,3,.2/c,30,5,.3/d,45,4,.4/e,45,5,.6"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("clicks,buys/1,0/0,0/0,0/1,0/1,0/3,7", "Read 6 rows"),
        ("a,b/0,1" + "/0,0" * 25 + "/0,1/0,0", "Read 28 rows"),
        ("item,price,qty/Bun,3,2/Tea,2,3/Dim sum,5,4/Rice,1,9/Soup,4,1", "Read 5 rows"),
        ("1,3,5/4,2,1/5,4,5/1,1,4", "Read 4 rows"),
        ("# points/1.5,2/3.25,4/5.5,9", "Read 3 rows"),
        ("Source:,survey,/1,10,4/2,11,3/1,12,5", "below 1 title line"),
        ("SalesOrderNumber,y/43659,1.5/43660,2.5/43661,1/43662,7", "Number (an id)"),
        ("price_rank,y/1,1.5/2,2.5/3,1/4,7", "price_rank (row numbers)"),
        ("sales_to_date,y/1.5,2/3,4", "Features (2)"),
        ("t,y" + "".join(f"/{10 * i},{i % 3}" for i in range(20)), "t (like an id)"),
        ('tags,y/"3,17",4.500/x,3.250/z,1.000', "Features (1)"),
        ("id,x,,y,/11,1,2,3,4/17,2,5,1,3/12,7,1,2,2", "id (an id)"),
        ("#,name,x,y,,/1,a,2,3,4,1/2,b,5,1,3,1/3,c,1,2,2,9", "x, y"),
        ("a,b,c,,/5.1,3.5,1.4,,/1,9,7,,/2,7,6,,/3,8,8,,", "Read 4 rows"),
    ],
)
def test_what_is_read(run, text, shown):
    Path("in.csv").write_text(text.replace("/", "\n"))
    assert shown in run("cluster in.csv -k 1")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("n,a,b,c/N,100,2,.2/S,300,4,.4/Total,400,3.5,.35", "line 4 has the sums"),
        ("store,a,b/a,5,3/b,4,7/c,9,1/All,18,11", "line 5 has the sums"),
        ("a,b/1,2/2,4/1,2/2,4/1,3/7,3", "line 7 has the sums"),
        ("0/105.1/104.9/104.7", "may be a header"),
        (f"store,202311,202312,202401/{ROWS}", "may be a header"),
        (f"Sales,Q1,,/store,2019,2020,2021/{ROWS}", "line 2 may be the header"),
        (",Sales,,Cost,/store,2019,2020,2019,2020/a,5,3,4,1/b,7,9,1,1", "line 2 may be the header"),
        (f"{SHOPS}/TOTAL SALES,210,,.9", "line 7 has the sums"),
        (f"{SHOPS}/,210,21,.9", "line 7 has the sums"),
        (f"{SHOPS}/Average,42,4,.3", "line 7 has the sums"),
    ],
)
def test_what_is_refused(run, text, shown):
    Path("in.csv").write_text(text.replace("/", "\n"))
    assert shown in run("cluster in.csv -k 1", fails=True)


def test_decimal_commas_in_a_column_that_is_not_read_put_points_in_doubt(run):
    Path("in.csv").write_text("qty\tprice\n1.200\t3,50\n950\t4\n2.400\t1,25\n")
    assert "thousands mark" in run("cluster in.csv -k 1 -columns qty", fails=True)


@pytest.mark.parametrize(
    ("flags", "shown"),
    [("-k x", "'x' is not"), ("-seed 1 -standardise 1", "-standardise"), ("--sed=1", "--seed")],
)
def test_a_mistake_in_the_flags_is_one_line(run, flags, shown):
    (line,) = run(f"cluster in.csv {flags}", fails=True).splitlines()
    assert shown in line
