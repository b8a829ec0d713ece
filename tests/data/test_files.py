"""Text files as people save them."""

import datetime
import json
import os
from pathlib import Path

import polars as pl
import pytest

from lpdsl.core.errors import ModelError
from lpdsl.data.files import FileSource
from lpdsl.data.tables import read_table
from lpdsl.data.text import read_text

CLEAN = "Site,Unit Cost,Supply\nGenève,2.5,70\n007,1234.5,50\nNA,3,-65\n"
BODY = CLEAN.partition("\n")[2]
WANTED = (["Genève", "007", "NA"], [2.5, 1234.5, 3], [70, 50, -65])


def content(table):
    return tuple(
        c.tolist() for c in (table.labels("site"), table.numbers("unit_cost"), table.numbers("supply"))
    )


FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Supply plan, spring\n\n" + CLEAN,
    "title in a sheet": "Site,,\n,,\n" + CLEAN,
    "title and semicolons": "Plan, 2027\n" + CLEAN.replace(",", ";").replace(".", ","),
    "details": "Exported by,Ann\nOn,2027-01-02\n\n" + CLEAN,
    "comments": "# sites, with costs\n# second line\n" + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
    "leading blank lines": "\n\n" + CLEAN,
    "empty rows": CLEAN.replace("70\n", "70\n\n  \n,,\n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separator below the header": CLEAN[: -len(BODY)] + BODY.replace("\n", ",\n"),
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\r\n' for line in CLEAN.splitlines()),
    "padded quotes": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.splitlines()),
    "case": "SITE,unit_cost,supply\n" + BODY,
    "decomposed": CLEAN.replace("è", "e\u0300"),
    "whole floats": CLEAN.replace("70", "70.0"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "inch marks": CLEAN.replace("Supply", "Supply,Note").replace("70", '70,5" pipe').replace("50", '50,6" x'),
    "line break": CLEAN.replace("Supply", "Supply,Note").replace("70", '70,"a;b\nc,d"'),
    "repeated unused heading": CLEAN.replace("Supply", "Supply,Note,Note"),
}


@pytest.mark.parametrize("keys", [["site"], []])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(save, form, keys):
    assert content(read_table(save(FORMS[form]), keys)) == WANTED


def test_details_as_wide_as_the_table_are_skipped(save):
    assert read_table(save("Exported by,Ann\nOn,Monday\n\nx,y\n1,2\n3,4\n")).numbers("y").tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("name\na\nb\n", ["a", "b"]),
        ("name\na\n\nb\nc\n", ["a", "b", "c"]),
        ("name\r\r\na\r\r\nb\r\r\n", ["a", "b"]),
        ("name\nSmith, Jo\nb\nc\n", ["Smith, Jo", "b", "c"]),
        ("name\nb\nc\nSmith, Jo\n", ["b", "c", "Smith, Jo"]),
        ("name\nSmith, Jo\nDoe, Al\nRoe, Ed\n", ["Smith, Jo", "Doe, Al", "Roe, Ed"]),
        ("name\na\nname\nb\n", ["a", "name", "b"]),
        ("name\n1,5\n2,5\n", ["1,5", "2,5"]),
        ("name\n", []),
    ],
)
@pytest.mark.parametrize("keys", [["name"], []])
def test_a_single_column(save, text, labels, keys):
    assert read_table(save(text), keys).labels("name").tolist() == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "data.csv is empty"),
        (",,\n,,\n", "data.csv is empty"),
        ("Title\n\n" + CLEAN + "\n007,1,1\n", 'the key "007" appears twice, in row 5 and row 8'),
        (CLEAN + ",1,1\n", 'a key is empty\n.*data.csv, row 5, column "Site"'),
        (CLEAN.replace("Site", "Sites"), "no column `site`\n.*did you mean `sites`"),
        (CLEAN.replace("1234", "1,234"), "more cells than the 3 of the header.*\n.*row 3"),
        (CLEAN + "".join(f"s{n},1,1\n" for n in range(500)) + "x,1,234,5\n", "more cells.*\n.*row 505"),
        (CLEAN.replace("007", '"007'), "not closed properly\n.*row 3"),
        (CLEAN + "Total,1240,55\n", "row of totals\n.*row 5"),
        (CLEAN + "Site,Unit Cost,Supply\n", '"Unit Cost" is not a number\n.*row 5'),
        (CLEAN.replace("2.5", "#DIV/0!"), 'spreadsheet error #DIV/0!\n.*row 2, column "Unit Cost"'),
        (CLEAN.replace("2.5", ""), r'unit_cost\["Genève"\] is empty'),
        (CLEAN.replace("Supply", "Supply,Supply"), 'more than one column is headed "Supply"'),
        (CLEAN.encode("utf-16-le"), "not a text file"),
        (b"PK\x03\x04junk", "damaged"),
        (b"PAR1junkPAR1", "not a sound Parquet file"),
    ],
)
def test_faults_name_their_place_and_cause(save, text, message):
    with pytest.raises(ModelError, match=message):
        content(read_table(save(text), ["site"]))


def test_a_site_called_total_is_data(save):
    assert "Total" in read_table(save(CLEAN + "Total,2,9\n"), ["site"]).index


def test_numbers_are_no_header(save):
    with pytest.raises(ModelError, match="holds numbers, not headings"):
        read_table(save("1,2\n3,4\n"))


def test_a_named_encoding(save):
    path = Path(save("site\nGdańsk\n".encode("cp1250")))
    assert read_table(FileSource(path, encoding="cp1250"), ["site"]).keys() == ["Gdańsk"]
    with pytest.raises(ModelError, match='line 2, is not in the encoding "utf-8"'):
        read_table(FileSource(path, encoding="utf-8"))
    with pytest.raises(ModelError, match='no encoding "cp9999"'):
        read_table(FileSource(path, encoding="cp9999"))


def test_a_path_names_one_local_file(save):
    save(CLEAN, "sites1.csv")
    assert content(read_table(save(CLEAN, "sites[2].csv"))) == WANTED
    for path, message in [("site1.csv", "did you mean `sites1.csv`"), ("*.csv", "patterns"), (".", "folder")]:
        with pytest.raises(ModelError, match=message):
            read_table(path)
    with pytest.raises(ModelError, match="never opens a URL"):
        read_table(Path("sites1.csv").absolute().as_uri())


RECORDS = [dict(zip(["Site", "Unit Cost", "Supply"], row, strict=True)) for row in zip(*WANTED, strict=True)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (json.dumps(RECORDS), "a.json"),
        (json.dumps({"sites": RECORDS}), "a.JSON"),
        (json.dumps(dict(zip(RECORDS[0], WANTED, strict=True))), "a.json"),
        (
            json.dumps({r["Site"]: {"unit cost": r["Unit Cost"], "supply": r["Supply"]} for r in RECORDS}),
            "a.json",
        ),
        ("\n\n".join(map(json.dumps, RECORDS)) + "\n", "a.jsonl"),
    ],
)
def test_json(save, text, name):
    assert content(read_table(save(text, name), ["site"])) == WANTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"k": 1},\n{"k": 2,,}]', "not valid JSON\n.*line 2"),
        ('[{"k": 1, "v": 2, "v": 3}]', 'has "v" twice'),
        ('[{"k": 1, "v": NaN}]', '"NaN" is not a number\n.*a.json, record 1, column "v"'),
        ('[{"k": 1}, {"k": 1}]', "in record 1 and record 2"),
        ("[" * 100_000, "nested too deeply"),
        ("3", "no named columns"),
    ],
    ids=range(6),
)
def test_json_faults(save, text, message):
    with pytest.raises(ModelError, match=message):
        read_table(save(text, "a.json"), ["k"]).numbers("v")


def test_parquet(save):
    days = [datetime.date(2027, 3, 4), None, datetime.date(2027, 3, 1)]
    pl.DataFrame(RECORDS).with_columns(day=pl.Series(days), odd=pl.Series([[1], [], [2]])).write_parquet(
        "a.parquet"
    )
    table = read_table("a.parquet", ["site"])
    assert content(table) == WANTED
    assert [table.column("day").written(row) for row in range(3)] == ["2027-03-04", "", "2027-03-01"]


def test_a_damaged_parquet_file_prints_nothing(save, capfd):
    pl.DataFrame({"k": ["a", "b", "c"], "v": [1.5, 2, 3]}).write_parquet(
        "a.parquet", compression="uncompressed"
    )
    damaged = bytearray(Path("a.parquet").read_bytes())
    damaged[63] = 1  # Polars panics at this.
    with pytest.raises(ModelError, match="not a sound Parquet file"):
        read_table(save(bytes(damaged), "a.parquet"))
    os.write(2, b"still open")
    assert capfd.readouterr().err == "still open"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_text(save, encoding):
    assert read_text(save('set S = {"Genève"}\r\n'.encode(encoding))) == 'set S = {"Genève"}\n'


def test_a_title_over_a_single_column(save):
    path = save("Our sites\n\nsite\na\nb\n")
    assert read_table(path, ["site"]).keys() == ["a", "b"]
    with pytest.raises(ModelError, match='the heading could be "Our sites" or "site"'):
        read_table(path)


def test_a_short_header_is_no_title(save):
    with pytest.raises(ModelError, match="more cells than the 2 of the header"):
        read_table(save("name,cost\nbolt,1,5\nnut,2,5\n"))


def test_a_date_past_the_calendar_is_named_only_when_used(save):
    ends = pl.Series([20_000, 2**31 - 1], dtype=pl.Int32).cast(pl.Date)
    pl.DataFrame({"k": ["a", "b"], "end": ends}).write_parquet("a.parquet")
    table = read_table("a.parquet", ["k"])
    with pytest.raises(ModelError, match=r'(?s)years 1 to 9999.*column "end"'):
        table["end"]
