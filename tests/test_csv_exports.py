"""CSV as banks, spreadsheets, databases, Spark and pandas export it."""

import pytest


def refusal(lake, text, *flags):
    return lake.fails("unreadable_input", "load", "t", lake.write("t.csv", text), *flags)


def load(lake, text, *flags, table="t"):
    done = lake.run("load", table, lake.write(f"{table}.csv", text), *flags)
    return done.stdout + done.stderr


def column(lake, name, table="t"):
    return [row[name] for row in lake.query(table)]


@pytest.mark.parametrize("text", ["1,bolt\n", "1,bolt,\n"])
def test_a_file_with_no_header_fills_a_tables_columns_by_position(lake, text):
    load(lake, "id,item\n0,nut\n", "--lineage", "--layer", "ods")
    lake.run("load", "t", lake.write("more.csv", text), "--no-header")
    assert lake.query("t", "SELECT id, item FROM t ORDER BY id") == [
        {"id": 0, "item": "nut"},
        {"id": 1, "item": "bolt"},
    ]


def test_positions_skip_folder_keys_and_generated_columns(lake):
    lake.run(
        "create", "t", "--schema", "id BIGINT, shop STRING, twice BIGINT GENERATED ALWAYS AS (id * 2), item STRING"
    )
    lake.write("in/shop=north/part-0.csv", "4,bolt\n")
    lake.run("load", "t", "in", "--no-header")
    assert lake.query("t") == [{"id": 4, "shop": "north", "twice": 8, "item": "bolt"}]


@pytest.mark.parametrize("text", ["1\n", "1,bolt,red\n"])
def test_a_file_of_another_width_needs_its_columns_named(lake, text):
    lake.run("create", "t", "--schema", "id BIGINT, item STRING", "--layer", "ods")
    refusal(lake, text, "--no-header").advises("schema")


def test_numbered_columns_keep_their_places_and_may_grow(lake):
    load(lake, "1,,x\n2,y,z\n", "--no-header")
    assert list(lake.query("t")[0]) == ["_c0", "_c1", "_c2"]
    lake.run("load", "t", lake.write("wider.csv", "3,p,q,r\n"), "--no-header", "--merge-schema")
    assert lake.query("t", "SELECT * FROM t WHERE _c0 = 3") == [{"_c0": 3, "_c1": "p", "_c2": "q", "_c3": "r"}]


def test_a_first_row_whose_words_recur_below_is_data(lake):
    refusal(lake, "张三,北京,男\n李四,上海,男\n王五,北京,女\n").advises("no_header")
    load(lake, "name,type\nname,string\nage,int\n")
    assert column(lake, "name") == ["name", "age"]


@pytest.mark.parametrize(("text", "name"), [(",0,1,2\n0,7,8,9\n", "0"), ("产品,202512,202601\n甲,7,8\n", "202512")])
def test_pandas_numbers_and_months_name_columns(lake, text, name):
    load(lake, text)
    assert column(lake, name) == [7]


@pytest.mark.parametrize("row", ["{},{}\n", '"{}","{}"\n'])
@pytest.mark.parametrize("versions", [["1.1", "1.10"], ["1.10", "2", "1.1"]])
def test_two_spellings_of_one_number_make_a_new_column_text(lake, row, versions):
    text = "id,v\n" + "".join(row.format(*pair) for pair in enumerate(versions))
    load(lake, text)
    assert column(lake, "v") == versions
    load(lake, text, "--hint", "v DOUBLE", table="hinted")
    assert column(lake, "v", "hinted") == [float(version) for version in versions]


@pytest.mark.parametrize(("many", "last"), [("3.10", "3.1"), ("3.1", "3.10")])
def test_the_other_spelling_may_come_last(lake, many, last):
    load(lake, "id,v\n" + f"1,{many}\n" * 300_000 + f"2,{last}\n")
    assert lake.query("t", "SELECT v FROM t WHERE id = 2") == [{"v": last}]


@pytest.mark.parametrize("amounts", [["1.50", "2.5"], ["2.0", "2.00", "2"], ["1.5", "1.50", "-3"]])
def test_amounts_stay_numbers(lake, amounts):
    load(lake, "v\n" + "\n".join(amounts) + "\n")
    assert column(lake, "v") == [float(amount) for amount in amounts]


@pytest.mark.parametrize("count", [1, 100_000])
def test_amounts_that_are_quoted_for_their_commas_are_numbers(lake, count):
    load(lake, "摘要,金额\n" + '消费,"20.00"\n' * count + '工资,"1,200.00"\n')
    assert set(column(lake, "金额")) == {20, 1200}


def test_a_total_is_no_second_spelling(lake):
    load(lake, "k,v\na,1.5\n合计,1.50\n")
    assert column(lake, "v") == [1.5]


def test_stray_quotes_join_no_rows_of_text(lake):
    text = 'kind,name\nfilm,"Tall\nbook,Dune\nrecord,Single 7"\n'
    refusal(lake, text).advises("quote", "none")
    load(lake, text, "--quote", "none")
    assert column(lake, "name") == ['"Tall', "Dune", 'Single 7"']


@pytest.mark.parametrize("rows", ['a,"Main St\nBern, CH"\n', '1,"好\n好,谢谢"\n', 'a,"好\n好,谢谢"\nb,"x,y"\n'])
def test_prose_may_span_lines(lake, rows):
    load(lake, f"k,v\n{rows}")
    assert "\n" in column(lake, "v")[0]


@pytest.mark.parametrize(
    "footer",
    [
        "Source: census,,\n",
        "注：不含港澳台,,\n以上为初步数,,\n",
        "制表人：张三,,审核：李四\n",
        "End of report,,\n",
        "All,3,30\n",
        "\\N,3,30\n",
        "NULL,3,30\n",
    ],
)
def test_a_note_or_a_sum_under_the_table_is_no_record(lake, footer):
    text, lines = f"k,n,m\n7,1,10\n8,2,20\n{footer}", footer.count("\n")
    refusal(lake, text).advises("skip_footer", str(lines))
    load(lake, text, "--skip-footer", lines)
    assert column(lake, "n") == [1, 2]
    load(lake, text, "--skip-footer", 0, table="kept")
    assert len(lake.query("kept")) == 2 + lines


@pytest.mark.parametrize("rows", ["All,9\n", "All,3\nc,5\n", "Alien: Romulus,\n", "Note: x,4\n", "Note: x,\nc,5\n"])
def test_records_that_look_a_little_like_those_stay(lake, rows):
    load(lake, f"k,n\na,1\nb,2\n{rows}")
    assert len(lake.query("t")) == 2 + rows.count("\n")


def test_a_label_may_follow_dashes(lake):
    assert "a row of totals" in load(lake, "序号,部门,姓名,金额\n1,甲,张三,10\n2,乙,李四,20\n-,-,合计,30\n")
    assert column(lake, "金额") == [10, 20]


def test_a_statement_may_have_more_notes_than_rows(lake):
    title, notes = "交易明细\n账号:[7]\n", "--------\n共2笔记录\n已收入:0笔,0.00元\n"
    text = f"{title}日期,对方,商品,金额,状态,\n2026-01-01,甲,茶,8,成功,\n2026-01-02,乙,米,9,成功,\n{notes}".encode(
        "gbk"
    )
    lake.fails("schema_violation", "load", "t", lake.write("t.csv", text), "--encoding", "gbk").names("--skip-footer")
    load(lake, text, "--encoding", "gbk", "--skip-footer", 3)
    assert column(lake, "金额") == [8, 9]


@pytest.mark.parametrize(("escape", "value"), [("backslash", "two\nlines"), ("none", "two\\nlines")])
def test_a_dump_needs_an_option_for_its_backslashes(lake, escape, value):
    text = "id\tv\n1\ttwo\\nlines\n2\t\\N\n"
    refusal(lake, text).advises("escape", escape)
    load(lake, text, "--escape", escape)
    assert column(lake, "v") == [value, None]


@pytest.mark.parametrize("value", ["C:\\temp", "\\d+\\n"])
def test_other_backslashes_are_text(lake, value):
    load(lake, f"id\tv\n1\t{value}\n2\t\\N\n")
    assert column(lake, "v") == [value, None]


@pytest.mark.parametrize("more", ["", ", 'csv.null-literal' = '\\N'", " -- it's Flink's\n"])
def test_flink_spells_the_escape_with_one_backslash(lake, more):
    path = lake.write("in.csv", "a\\,b,1\n")
    options = f"'connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv', 'csv.escape-character' = '\\'{more}"
    tables = "".join(f"CREATE TEMPORARY TABLE {name} (k STRING, n INT) WITH ({options});\n" for name in "ab")
    script = lake.write("job.sql", f"{tables}SELECT a.k FROM a JOIN b ON a.k = b.k")
    assert lake.lines("sql", "-f", script) == [{"k": "a,b"}]
