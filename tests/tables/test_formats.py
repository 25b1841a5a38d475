"""The user's columns come out as they went in."""

import json
import random
import subprocess
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from openpyxl.styles import Font

from impact_risk.tables import json_lines, sheet_cells
from tests.servers import IMPACT
from tests.tables.samples import CLEAN, risks

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "{=1}", "<r>x</r>", "http://example.org"]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


def test_csv_lines_are_kept_to_the_letter(run, tmp_path):
    lines = ["id;note;note;age;sex;rdw", '007;"a;""b""\nc";=1+1; 67;M;14,20', "1e5;NA;é;95;f;"]
    (tmp_path / "in.csv").write_text("\n".join(lines), "utf-8-sig")
    run("in.csv")
    written = (tmp_path / "in.scored.csv").read_text("utf-8")
    assert written.startswith(f"\ufeff{lines[0]};risk;") and f"\n{lines[1]};0," in written
    assert f"\n{lines[2]};;5;clinic;" in written


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_a_scored_file_scores_the_same_in_every_format(score, run, suffix):
    clean = score(CLEAN)
    run("in.csv", "--output", f"first.{suffix}", "--explain", "shap")
    again = score(None, name=f"first.{suffix}")
    assert [row["id"] for row in again] == ["00123", "00124"]
    assert [float(row["impact_risk"]) for row in again] == risks(clean)
    assert risks(again) == pytest.approx(risks(clean), rel=1e-14)


def test_parquet_keeps_its_types(run, score):
    table = pa.table(
        {
            "id": [2**62 + 1, None],
            "seen": [date(2024, 3, 4), None],
            "codes": [["I50"], []],
            "age": pa.array([67, 45], pa.int8()),
            "sex": pa.array(["male", "female"]).dictionary_encode(),
            "rdw": pa.array([14.2, float("nan")], pa.float32()),
            "creatinine [mg/dL]": [Decimal("1.125"), Decimal("0.9")],
            "platelets": pa.array(["250", "1005"], pa.large_string()),
            "heart_failure": [True, False],
            "sodium": pa.nulls(2),
        }
    )
    pq.write_table(table, "in.parquet")
    for suffix in ("xlsx", "jsonl", "csv", "parquet"):
        run("in.parquet", "--output", f"out.{suffix}")
    scored = pq.read_table("out.parquet")
    assert scored.drop_columns("rdw").select(range(9)).equals(pq.read_table("in.parquet").drop_columns("rdw"))
    assert scored["risk"].to_pylist() == risks(score(CLEAN))
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == str(2**62 + 1)


def test_json_lines_may_be_the_patients_of_a_batch(run, score, tmp_path):
    lines = [
        '{"id": 123456789012345678901, "x": 1.10, "inputs": {"age": 67, "sex": "male", "rdw": 14.2, '
        '"creatinine": {"value": 1.125, "unit": "mg/dL"}, "platelets": 250, "heart_failure": true}}',
        '{"age": 45, "sex": "F", "creatinine": "0.9 mg/dL", "platelets": 1005.0, "heart_failure": "no"}',
        "{}",
    ]
    (tmp_path / "in.jsonl").write_text("\n\n".join(lines))
    run("in.jsonl")
    written = (tmp_path / "in.scored.jsonl").read_text("utf-8").splitlines()
    assert all(out.startswith(line[:-1]) for line, out in zip(lines, written, strict=True))
    assert [json.loads(line)["risk"] for line in written] == [*risks(score(CLEAN)), None]


def test_excel_keeps_its_cells_and_their_formats(run, score):
    header = CLEAN.splitlines()[0].split(",")
    rows = [
        [123, 67, "male", 0.142, 1.125, 250, True, datetime(2024, 3, 4)],
        [],
        ["00124", "45", "F", "#N/A", 0.9, 1005, 0],
    ]
    workbook = write_workbook("in.xlsx", Notes=[["Read me"]], Panel=[["Title"], [], [*header, "seen"], *rows])
    workbook["Panel"]["A4"].number_format, workbook["Panel"]["D4"].number_format = "00000", "0.0%"
    workbook.save("in.xlsx")
    run("in.xlsx")
    sheet = openpyxl.load_workbook("in.scored.xlsx").active
    assert [cell.value for cell in sheet[2][:8]] == rows[0]
    assert [cell.value for cell in sheet[3][:7]] == rows[2]
    assert sheet["A2"].number_format == "00000"
    as_text = score(None, name="in.xlsx")
    assert [row["id"] for row in as_text] == ["00123", "00124"] and risks(as_text) == risks(score(CLEAN))


def test_a_formula_gives_its_saved_result_or_an_error(score):
    with xlsxwriter.Workbook("saved.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([["age", "sex"], [60, "male"], [None, "male"]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula(2, 0, "=30*2", value=60)
    first, second = risks(score(None, name="saved.xlsx"))
    assert first == second
    write_workbook("unsaved.xlsx", A=[["age", "sex", "rdw"], [60, "male", 14], [60, "male", "=7*2"]])
    assert "not a number" in score(None, name="unsaved.xlsx")[1]["error"]


def test_two_sheets_of_patients_need_a_choice(score):
    write_workbook("in.xlsx", A=[["age", "sex"], [60, "m"]], B=[["age", "sex", "rdw"], [70, "f", 13]])
    with pytest.raises(SystemExit, match="--sheet"):
        score(None, name="in.xlsx")
    assert score(None, "--sheet", "A", name="in.xlsx")[0]["age"] == "60"


def test_text_stays_text_in_a_spreadsheet(run, score):
    columns = {"=note": [*FORMULAS, "-1.5"], "age": [50] * 8, "sex": ["m"] * 8}
    pq.write_table(pa.table(columns), "in.parquet")
    run("in.parquet", "--output", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ["=note", *columns["=note"]]
    ]
    guarded = [row["'=note"] for row in score(None, name="in.parquet")]
    assert guarded == [f"'{text}" for text in FORMULAS[:4]] + columns["=note"][4:]


def test_excels_row_limit_is_an_error_and_leaves_the_old_output(run, tmp_path):
    (tmp_path / "in.csv").write_text("age,sex\n" + "50,m\n" * 2**20)
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(SystemExit, match="Excel holds"):
        run("in.csv", "--output", "out.xlsx")
    assert (tmp_path / "out.xlsx").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet", "in.jsonl", "in.sav"])
def test_a_file_of_another_format_is_named(score, name):
    with pytest.raises(SystemExit, match=r"cannot be read as|not one JSON object|is not known"):
        score(CLEAN, name=name)


@pytest.mark.parametrize("own_id", [7, 123456789012345678901, "007", "2024-03-04T10:00:00+02:00"])
def test_flat_json_lines_keep_their_values(score, own_id):
    records = [{"age": 50, "sex": "m", "id": own_id}, {"age": 60.5, "sex": "f", "rdw": 14}]
    rows = score("\n".join(map(json.dumps, records)), name="in.jsonl")
    assert [list(row.values())[:4] for row in rows] == [["50", "m", str(own_id), ""], ["60.5", "f", "", "14"]]


@pytest.mark.parametrize("bad", ['{"age": 50, "age": 60}', '{"age": 50} {"age": 60}', "null", '{"age":\n50}'])
def test_a_bad_json_line_is_named(score, bad):
    with pytest.raises(SystemExit, match="Line 3 is not one JSON object"):
        score(f'{{"age": 50, "sex": "m"}}\n\n{bad}', name="in.jsonl")


def cells_of(path, columns):
    rows = openpyxl.load_workbook(path).active.iter_rows(min_row=2, max_col=columns)
    return [[(cell.value, cell.number_format) for cell in row] for row in rows]


def test_every_kind_of_excel_cell_comes_back(run):
    values = [
        *(" a ", 'a&<b>"', "a\nb", "é🙂", "#DIV/0!", "1e5", 1e-7, -3, 2**40, False),
        *(datetime(2024, 3, 4, 1, 2, 3), date(1900, 2, 1), datetime(1890, 1, 1), time(1, 2), timedelta(2.5)),
    ]
    workbook = write_workbook("in.xlsx", A=[["x", "age", "sex"], *([value, 50, "m"] for value in values)])
    for place, number_format in (("A8", "0.00%"), ("A9", '0" <&> "'), ("B2", "0.00")):
        workbook["A"][place].number_format = number_format
    workbook.save("in.xlsx")
    run("in.xlsx")
    assert cells_of("in.scored.xlsx", 3) == cells_of("in.xlsx", 3)


def test_text_that_xml_cannot_hold_survives_a_workbook(run, score):
    notes = ["a\x0bb", "_x000D_", "a\r\nb"]
    pq.write_table(pa.table({"note": notes, "age": [50] * 3, "sex": ["m"] * 3}), "in.parquet")
    run("in.parquet", "--output", "out.xlsx")
    assert [row["note"] for row in score(None, name="out.xlsx")] == notes


def test_a_table_may_start_anywhere_on_its_sheet(score):
    workbook = write_workbook(
        "in.xlsx", A=[[], [], [None, None, "id", "age", "sex"], [None, None, 7, 50, "m"]]
    )
    workbook["A"]["C4"].number_format = "000"
    workbook.save("in.xlsx")
    (row,) = score(None, name="in.xlsx")
    assert row["id"] == "007" and risks([row]) == risks(score("age,sex\n50,m\n"))


def test_a_stray_cell_in_the_far_corner_is_refused(score):
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "age")
        sheet.write("XFD1048576", 1)
    with pytest.raises(SystemExit, match="stray cell"):
        score(None, name="in.xlsx")


def test_a_long_json_lines_file_is_read_as_a_short_one(score, monkeypatch):
    content = '{"age": 50, "sex": "m"}\n' * 40 + '\n{"age": 50, "sex": "m", "rdw": 17}\n'
    short = score(content, name="in.jsonl")
    monkeypatch.setattr(json_lines, "_KEPT_BYTES", 0)
    monkeypatch.setattr(json_lines, "_BLOCK_CHARACTERS", 100)
    assert score(content, name="in.jsonl") == short


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_the_command_itself_which_hides_pandas_reads_and_writes_each_format(score, clinic, suffix):
    clean = risks(score(CLEAN))
    for source, output in (("in.csv", f"first.{suffix}"), (f"first.{suffix}", "second.csv")):
        options = ("--model", "clinic", "--store", clinic.root, "--explain", "shap", "--output", output)
        subprocess.run([IMPACT, "score", source, *options], check=True)
    assert [float(row["impact_risk"]) for row in score(None, name="second.csv")] == clean


@pytest.mark.parametrize("block_bytes", [97, 2**20])
def test_formats_and_formulas_are_found_among_plain_cells(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(sheet_cells, "_BLOCK_BYTES", block_bytes)
    generator, workbook = random.Random(0), openpyxl.Workbook()
    formats = ["General"] * 30 + ["0" * digits + ".0%" for digits in range(1, 13)]
    expected = []
    for row in range(1, 200):
        values = [
            generator.choice([1.5, 1.5, 7, "text", True, "=1+1"]) for _ in range(generator.randrange(1, 30))
        ]
        own = {column: generator.choice(formats) for column, value in enumerate(values) if value == 1.5}
        for column, value in enumerate(values):
            cell = workbook.active.cell(row, column + 1, value)
            cell.number_format, cell.font = own.get(column, "General"), Font(bold=generator.random() < 0.5)
        expected.append((values, {column: each for column, each in own.items() if each != "General"}))
    workbook.save(tmp_path / "in.xlsx")
    (sheet,) = sheet_cells.read_sheets(tmp_path / "in.xlsx", None)[0].values()
    assert list(sheet.rows()) == expected
