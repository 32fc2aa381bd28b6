"""Tables and inputs on Azurite, which `npx` fetches."""

import base64
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from azure.storage.blob import BlobServiceClient
from deltalake import DeltaTable

KEY = base64.b64encode(b"dummy").decode()


@pytest.fixture
def container(lake, tmp_path):
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path / "node", "azurite"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--blobHost 127.0.0.1 --blobPort {port} --inMemoryPersistence --silent --skipApiVersionCheck"
    program = [tmp_path / "node/node_modules/.bin/azurite-blob", *flags.split(), "--disableTelemetry"]
    server = subprocess.Popen(program, env=lake.env | {"AZURITE_ACCOUNTS": f"shop:{KEY}"}, cwd=tmp_path)
    try:
        connection = f"AccountName=shop;AccountKey={KEY};BlobEndpoint=http://127.0.0.1:{port}/shop"
        lake.env["AZURE_STORAGE_CONNECTION_STRING"] = connection
        retries = {"retry_connect": 8, "initial_backoff": 1, "increment_base": 1}
        yield BlobServiceClient.from_connection_string(connection, **retries).create_container("lake")
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize("url", ["az://lake", "abfss://lake@shop.dfs.core.windows.net"])
def test_racing_loads_of_blobs_all_land(lake, container, url):
    lake.run("create", f"{url}/t", "--schema", "id BIGINT, text STRING")
    for n in range(4):
        # Large enough for files of several blocks.
        text = base64.b64encode(random.Random(n).randbytes(9 << 20))
        container.upload_blob(f"in/{n}.jsonl", b'{"id": %d, "text": "%s"}\n' % (n, text))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: lake.run("load", f"{url}/t", f"{url}/in/{n}.jsonl"), range(4)))
    lake.run("load", f"{url}/t", f"{url}/in")
    lake.run("optimize", f"{url}/t")
    lake.run("verify", f"{url}/t")
    endpoint = container.url.removesuffix("/lake")
    options = {"account_name": "shop", "account_key": KEY, "endpoint": endpoint, "allow_http": "true"}
    table = DeltaTable("az://lake/t", storage_options=options).to_pyarrow_table(columns=["id"])
    assert sorted(table["id"].to_pylist()) == [0, 1, 2, 3]
