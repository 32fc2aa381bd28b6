"""One stream that fills many tables."""


def stream(kafka, table, *flags):
    return ["stream", table, "-b", kafka.address, "--until-end", *flags]


def ids(lake, table):
    return sorted(row["id"] for row in lake.lines("read", table))


def canal(table, number):
    columns = {"mysqlType": {"id": "bigint"}, "pkNames": ["id"], "data": [{"id": str(number)}]}
    return {"database": "shop", "table": table, "type": "INSERT", "isDdl": False, "es": number, "id": number, **columns}


def test_each_topic_of_a_pattern_gets_a_table_up_to_the_limit(lake, kafka):
    for number in range(3):
        kafka.send({"id": number}, topic=kafka.create_topic(f"{kafka.topic}_{number}"))
    command = stream(kafka, "ods/{topic}", "--topic-pattern", f"{kafka.topic}_.*")
    assert "--max-tables" in lake.run(*command, "--max-tables", 2, status=1).stderr
    lake.run(*command)
    assert [ids(lake, f"ods/{kafka.topic}_{number}") for number in range(3)] == [[0], [1], [2]]


def test_events_go_to_their_own_tables_and_no_name_leaves_the_warehouse(lake, kafka):
    kafka.send(canal("orders", 1), canal("users", 2), canal("../../out", 3), b"{", canal("orders", 4))
    command = stream(kafka, "lake/ods/{table}", "-t", kafka.topic, "--format", "canal-json")
    lake.run(*command)
    kafka.send(canal("users", 5))
    lake.run(*command)
    assert (ids(lake, "lake/ods/orders"), ids(lake, "lake/ods/users")) == ([1, 4], [2, 5])
    assert {log.parent.parent for log in lake.folder.rglob("_delta_log")} == {lake.path("lake/ods")}
    assert "{" in [it["record"] for it in lake.lines("quarantine", "list", "lake/ods/_unrouted")]
