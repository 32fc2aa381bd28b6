"""Load one file into a new Delta table with another tool: load_peers.py TOOL INPUT TABLE [--drifts].

Each tool imports only its own libraries. With --drifts it takes its types from the whole file, and not a sample.
"""

import sys

SPARK_SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "2",
}


def with_polars(source: str, table: str, drifts: bool) -> None:
    import polars as pl

    if source.endswith(".csv"):
        frame = pl.scan_csv(source, try_parse_dates=True)
    else:
        frame = pl.scan_ndjson(source, infer_schema_length=None) if drifts else pl.scan_ndjson(source)
    frame.sink_delta(table)


def with_duckdb(source: str, table: str, drifts: bool) -> None:
    import duckdb
    from deltalake import write_deltalake

    if source.endswith(".csv"):
        rows = duckdb.read_csv(source)
    else:
        rows = duckdb.read_json(source, sample_size=-1) if drifts else duckdb.read_json(source)
    write_deltalake(table, rows.to_arrow_reader(122_880))


def with_pyarrow(source: str, table: str, drifts: bool) -> None:
    from deltalake import write_deltalake
    from pyarrow import csv, json

    if source.endswith(".csv"):
        rows = csv.open_csv(source, parse_options=csv.ParseOptions(newlines_in_values=True))
    else:
        rows = json.read_json(source) if drifts else json.open_json(source)
    write_deltalake(table, rows)


def with_spark(source: str, table: str, drifts: bool) -> None:
    """It always takes its types from the whole file."""
    from pyspark.sql import SparkSession

    session = SparkSession.builder.master("local[*]")
    for key, value in SPARK_SETTINGS.items():
        session = session.config(key, value)
    spark = session.getOrCreate()
    if source.endswith(".csv"):
        rows = spark.read.csv(source, header=True, inferSchema=True, multiLine=True, escape='"')
    else:
        rows = spark.read.json(source)
    rows.write.format("delta").save(table)
    # The JVM's time and memory count only once it has been waited for.
    jvm = spark.sparkContext._gateway.proc  # type: ignore[union-attr]
    spark.stop()
    jvm.communicate()


PEERS = {"polars": with_polars, "duckdb": with_duckdb, "pyarrow": with_pyarrow, "spark": with_spark}

if __name__ == "__main__":
    tool, source, table, *flags = sys.argv[1:]
    PEERS[tool](source, table, "--drifts" in flags)
