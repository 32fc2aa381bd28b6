"""Real processes that are killed or run out of room, on local disk and on S3.

After each mishap the table must be whole, and the same command must then finish the job.
"""

import http.client
import itertools
import json
import random
import resource
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from services import KEY, MINIO, SECRET

RECORDS = 600
# Each command, then the rows and quarantined records before it and after it.
JOBS = {
    "load": (["load", "{}", "2.jsonl", "--on-violation", "quarantine"], (600, 600), (900, 900)),
    "approve": (["approve", "{}", "1"], (600, 600), (1200, 0)),
    "rewrite": (["alter", "{}", "--rename", "key=name", "--rewrite"], (600, 600), (600, 600)),
    "optimize": (["optimize", "{}"], (600, 600), (600, 600)),
    "erase": (["erase", "{}", "--where", "id < 100", "--yes"], (600, 600), (550, 550)),
    "vacuum": (["vacuum", "{}", "--retain", "0 hours", "--force"], (600, 600), (600, 600)),
}


class Job:
    """A table in which every other record needs a wider column, and a command to run on copies of it."""

    def __init__(self, lake, name):
        self.lake, self.name, self.copies = lake, name, itertools.count()
        self.words, self.before, self.after = JOBS[name]
        noise = random.Random(1)
        for file in range(3):
            ids = range(file * RECORDS, (file + 1) * RECORDS)
            lake.write(f"{file}.jsonl", [{"id": i, "n": i % 2 << 40, "key": noise.randbytes(16).hex()} for i in ids])
        policy = "review" if name == "approve" else "manual"
        lake.run("create", "t", "--schema", "id BIGINT, n INT, key STRING", "--set", f"lakegate.evolution={policy}")
        for file in range(2):
            lake.run("load", "t", f"{file}.jsonl", "--on-violation", "quarantine")
        if name == "vacuum":
            lake.run("optimize", "t")

    def copy(self, bucket=None):
        name, source = f"t{next(self.copies)}", self.lake.path("t")
        if not bucket:
            return str(shutil.copytree(source, self.lake.path(name)))
        for path in filter(lambda path: path.is_file(), source.rglob("*")):
            key = path.relative_to(source).as_posix().replace("_lakegate/", "_delta_log/.lakegate/")
            bucket.put(f"{name}/{key}", path.read_bytes())
        return bucket.url(name)

    def command(self, table):
        # Several threads would share the rows among files of no certain size.
        return [word.format(table) for word in self.words] + ["--threads", "1"] * (self.name not in ("vacuum", "erase"))

    def start(self, table, **options):
        command, pipe = [self.lake.binary, *self.command(table)], subprocess.PIPE
        return subprocess.Popen(command, cwd=self.lake.folder, env=self.lake.env, stdout=pipe, stderr=pipe, **options)

    def counts(self, table):
        verified = self.lake.json("verify", table)
        return verified["rows"], verified["quarantined"]

    def finish(self, table):
        """Requires a whole table, and that one more run leaves it as an undisturbed one would."""
        counts = self.counts(table)
        assert counts in (self.before, self.after)
        is_approved = self.name == "approve" and counts == self.after
        is_renamed = self.name == "rewrite" and "name" in self.lake.lines("read", table, "--limit", 1)[0]
        if not (is_approved or is_renamed):
            self.lake.run(*self.command(table))
        assert self.counts(table) == self.after
        assert len({row["id"] for row in self.lake.lines("read", table)}) == self.after[0]


@pytest.fixture(params=JOBS)
def job(lake, request):
    return Job(lake, request.param)


def files_of(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_a_job_that_is_killed_on_disk_finishes_when_run_again(job):
    """The kill comes as soon as the job has changed the table's folder once, then twice, and so on."""
    for changes in itertools.count(1):
        folder = job.lake.path(table := job.copy())
        seen = files_of(folder)
        with job.start(table) as process:
            for _ in range(changes):
                while (now := files_of(folder)) == seen and process.poll() is None:
                    time.sleep(0.0005)
                seen = now
            process.kill()
        job.finish(table)
        if process.returncode >= 0:
            break
    assert process.returncode == 0


def test_a_job_that_is_killed_after_any_write_to_s3_finishes_when_run_again(job, s3, relay):
    """Every try goes on with what the ones before it left, and gets one write further."""
    table, running = job.copy(s3), []

    def kill_at_write(request):
        answer = request.forward()
        is_write = request.command not in ("GET", "HEAD") and "put-if-absent" not in request.path
        if running and is_write and next(writes) == last_write:
            running[0].kill()
            return None
        return answer

    relay.handle, version = kill_at_write, job.lake.json("status", table)["version"]
    for last_write in itertools.count():  # noqa: B007
        writes = itertools.count()
        with job.start(table) as process:
            running.append(process)
        running.clear()
        verified = job.lake.json("verify", table)
        assert (verified["rows"], verified["quarantined"]) in (job.before, job.after)
        if process.returncode >= 0 or verified["version"] > version:
            break
    assert last_write > 0
    job.finish(table)


@pytest.mark.parametrize("room", [0, 8000])
def test_a_job_without_room_on_disk_leaves_no_file_behind(job, room):
    """Past a limit on file size, a write fails as it does on a full disk."""
    folder = job.lake.path(table := job.copy())
    before = files_of(folder)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = job.start(table, preexec_fn=limit, restore_signals=False)
    said = process.communicate()[1].decode()
    if job.name == "vacuum" and room:
        assert before - files_of(folder), said
    else:
        assert process.returncode == 2 and "File too large" in said, said
        # Erasing takes several commits, and those that fitted stay.
        assert job.name == "erase" or files_of(folder) == before
    job.finish(table)


def set_quota(bucket, size):
    path = f"/minio/admin/v3/set-bucket-quota?bucket={bucket.name}"
    body = json.dumps({"quota": size, "size": size, "quotatype": "hard"}).encode()
    request = AWSRequest("PUT", bucket.settings["AWS_ENDPOINT_URL"] + path, data=body)
    S3SigV4Auth(Credentials(KEY, SECRET), "s3", "us-east-1").add_auth(request)
    with closing(http.client.HTTPConnection("127.0.0.1", bucket.port)) as connection:
        connection.request("PUT", path, body, dict(request.headers))
        assert connection.getresponse().status == 200


@pytest.mark.skipif(not MINIO, reason="moto has no quotas")
def test_a_job_in_a_full_bucket_says_so_and_finishes_once_there_is_room(job, s3):
    table = job.copy(s3)
    before = set(s3.paths())
    set_quota(s3, 1)
    job.lake.fails("no_space", *job.command(table), status=2)
    gone = before - set(s3.paths())
    assert set(s3.paths()) <= before
    assert any("/part-" in path for path in gone) if job.name == "vacuum" else not gone
    set_quota(s3, 0)
    job.finish(table)
