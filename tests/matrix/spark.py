"""Apache Spark with Delta's own library. Each version has its own environment and its own process."""

import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import maven

DELTA_FOR_SPARK = {
    "3.3.4": ("delta-core_2.12", "2.3.0"),
    "3.5.6": ("delta-spark_2.12", "3.3.2"),
    "4.0.0": ("delta-spark_2.13", "4.0.0"),
}


class SparkError(Exception):
    """What a statement or a snippet raised, with Java's causes."""


def installed(version):
    """The folder that holds this version of PySpark."""
    folder = maven.CACHE / f"pyspark-{version}"
    if not (folder / "ready").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
        subprocess.run([*pip, "--upgrade", "--target", folder, f"pyspark=={version}"], check=True)
        (folder / "ready").touch()
    return folder


def delta_jars(version):
    """The folder that holds Delta's library for this version of Spark."""
    library, release = DELTA_FOR_SPARK[version]
    return maven.jars(f"io.delta:{library}:{release}", f"io.delta:delta-storage:{release}", transitive=False)


def delta(path):
    """A Delta table's name in Spark SQL."""
    return f"delta.`{path}`"


class Spark:
    """A session whose time zone is UTC, and whose relative paths start at `folder`."""

    def __init__(self, version, folder, settings=None, class_path=()):
        self.version = version
        packages, jars = installed(version), delta_jars(version)
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(packages), *filter(None, [os.environ.get("PYTHONPATH")])]),
            "SPARK_HOME": str(packages / "pyspark"),
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "TZ": "UTC",
        }
        self.log = Path(folder) / "spark.log"
        with self.log.open("w") as log:
            command = [
                sys.executable,
                Path(__file__).with_name("spark_driver.py"),
                os.pathsep.join([f"{jars}/*", *map(str, class_path)]),
            ]
            command += [f"{key}={value}" for key, value in (settings or {}).items()]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.driver = subprocess.Popen(command, cwd=folder, env=env, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # The JVM ends with the driver.
        self.driver.kill()
        self.driver.communicate()

    def python(self, code, **variables):
        """Runs code that sees `spark` and these variables, and returns what it puts in `result`."""
        try:
            pickle.dump((textwrap.dedent(code), variables), self.driver.stdin)
            self.driver.stdin.flush()
            result, error = pickle.load(self.driver.stdout)
        except (EOFError, BrokenPipeError):
            raise RuntimeError(f"Spark {self.version} has stopped:\n{self.log.read_text()[-3000:]}") from None
        if error:
            raise SparkError(error)
        return result

    def sql(self, *statements):
        """The rows of the last statement, as dictionaries. A timestamp comes as its time in UTC, with no zone."""
        code = "for it in statements: result = [row.asDict(recursive=True) for row in spark.sql(it).collect()]"
        return self.python(code, statements=statements)
