"""Apache Flink: a SQL session on its own local cluster, and a cluster of real processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import maven

VERSION = "2.3.0"


class FlinkError(Exception):
    """The first cause of a statement's failure."""


def jars(version=VERSION):
    """The folder of Flink's `lib`, from the package that holds it for PyFlink."""
    folder = maven.CACHE / f"flink-{version}"
    if not (folder / "ready").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--upgrade"]
        subprocess.run([*pip, "--target", folder, f"apache-flink-libraries=={version}"], check=True)
        (folder / "ready").touch()
    return folder / "pyflink" / "lib"


def java(version, class_path=()):
    opened = [
        f"--add-opens=java.base/java.{it}=ALL-UNNAMED" for it in ("lang", "util", "util.concurrent.atomic", "net")
    ]
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.language=en"]
    return ["java", *quick, *opened, "-cp", os.pathsep.join([f"{jars(version)}/*", *map(str, class_path)])]


def connector(version):
    """lakegate's jar for this Flink."""
    line = "2" if version.startswith("2") else "1.20"
    (jar,) = Path(__file__).parents[2].glob(f"dist/lakegate-flink-{line}-*.jar")
    return jar


class Flink:
    """A session whose relative paths start at `folder`."""

    def __init__(self, folder, version=VERSION, settings=None, class_path=()):
        arguments = [f"{key}={value}" for key, value in (settings or {}).items()]
        command = [*java(version, class_path), Path(__file__).with_name("FlinkDriver.java"), *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.driver = subprocess.Popen(command, cwd=folder, env=os.environ | {"TZ": "UTC"}, encoding="utf-8", **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.communicate()

    def ask(self, statement, settings, detach):
        print(
            json.dumps({"sql": statement, "settings": settings, "detach": detach}), file=self.driver.stdin, flush=True
        )
        answer = json.loads(self.driver.stdout.readline())
        if "error" in answer:
            raise FlinkError(answer["error"])
        return answer

    def sql(self, statement, zone="UTC", settings=None):
        """The statement's rows, as lists. Settings stay for later statements."""
        return self.ask(statement, {"table.local-time-zone": zone} | (settings or {}), detach=False)["rows"]

    def submit(self, statement, settings=None):
        """Starts a job, and returns its id."""
        return self.ask(statement, settings or {}, detach=True)["job"]
