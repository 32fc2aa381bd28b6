"""Asks PySpark for the answer to each expression in spark_answers.tsv that has none yet, and writes it there."""

from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

CASES = Path(__file__).parent.parent / "crates/cli/tests/cli/sql/spark_answers.tsv"
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.sql.session.timeZone": "Asia/Shanghai",
    "spark.sql.shuffle.partitions": "1",
    "spark.ui.enabled": "false",
}


def answer(spark: SparkSession, expression: str) -> str:
    """The value as JSON, or `error`."""
    try:
        (row,) = spark.sql(f"SELECT to_json(array(v)) FROM (SELECT {expression} AS v)").collect()
    except PySparkException:
        return "error"
    return str(row[0][1:-1])


def main() -> None:
    spark = SparkSession.builder.master("local[1]").config(map={**SETTINGS}).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    lines = CASES.read_text(encoding="utf-8").splitlines()
    answered = [line if "\t" in line else f"{line}\t{answer(spark, line)}" for line in lines]
    CASES.write_text("".join(f"{line}\n" for line in answered), encoding="utf-8")


if __name__ == "__main__":
    main()
