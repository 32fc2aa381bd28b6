"""The process behind `spark.Spark`: runs each snippet that comes on standard input.

Its arguments are a class path, and settings as KEY=VALUE.
"""

import os
import pickle
import sys
import traceback

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.extraClassPath": sys.argv[1],
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "1500m",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    # Spark 3 writes no old date until it is told which calendar to use. Reading is left as it comes.
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
    # The defaults suit a cluster, and make each small query slow.
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",
    "spark.databricks.delta.snapshotPartitions": "1",
}

# Whatever Spark prints goes to the log, and not among the answers.
answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)

builder = SparkSession.builder
for key, value in (SETTINGS | dict(it.split("=", 1) for it in sys.argv[2:])).items():
    builder = builder.config(key, value)
spark = builder.getOrCreate()

while sys.stdin.buffer.peek(1):
    code, variables = pickle.load(sys.stdin.buffer)
    scope = {"spark": spark, "result": None} | variables
    try:
        exec(code, scope)
        answer = pickle.dumps((scope["result"], None))
    except Exception:
        answer = pickle.dumps((None, traceback.format_exc()))
    answers.write(answer)
    answers.flush()
