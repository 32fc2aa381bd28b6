"""Time one commit as a table grows old: single records, posted one after another, with auto-compaction on."""

import argparse
import http.client
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import lakegate, print_table, run

WINDOW = 100


def post_each(address: str, token: str, commits: int) -> list[float]:
    """Milliseconds for each request, which is one commit."""
    connection, waits = http.client.HTTPConnection(address), []
    for number in range(commits):
        started = time.perf_counter()
        connection.request("POST", "/v1/tables/t/records", f'{{"id": {number}}}', {"Authorization": f"Bearer {token}"})
        answer = connection.getresponse()
        body = answer.read()
        if answer.status != 200:
            raise RuntimeError(body)
        waits.append((time.perf_counter() - started) * 1000)
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at", type=int, nargs="+", default=[100, 1000, 10_000], help="the commits to report near")
    ages, binary = parser.parse_args().at, lakegate()
    with tempfile.TemporaryDirectory() as lake:
        run([binary, "create", Path(lake, "t"), "--schema", "id BIGINT", "--set=delta.autoOptimize.autoCompact=true"])
        serve = [str(binary), "serve", "--warehouse", lake, "--listen", "127.0.0.1:0"]
        said = Path(lake, "serve.txt")
        with said.open("w") as output, subprocess.Popen(serve, stdout=output, stderr=output) as server:
            try:
                while "review page" not in said.read_text() and server.poll() is None:
                    time.sleep(0.05)
                address, token = (line.split()[-1] for line in said.read_text().splitlines()[:2])
                waits = post_each(address.removeprefix("http://"), token, max(ages) + WINDOW // 2)
            finally:
                server.terminate()
    windows = {age: waits[max(age - WINDOW // 2, 0) : age + WINDOW // 2] for age in ages}
    summaries = (statistics.median, statistics.mean, max)
    rows = [[str(age), *(f"{summary(window):.2f}" for summary in summaries)] for age, window in windows.items()]
    print_table(["near commit", "median ms", "mean ms", "longest ms"], rows)


if __name__ == "__main__":
    main()
