"""Tables and inputs on GCS, OSS and COS, against a stand-in. `matrix/test_azure.py` has Azurite."""

from concurrent.futures import ThreadPoolExecutor

import pytest

CLOUDS = {
    "gs": ("x-goog-if-generation-match", "GOOGLE_BASE_URL", ["GOOGLE_BEARER_TOKEN"]),
    "oss": ("x-oss-forbid-overwrite", "OSS_ENDPOINT", ["OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET"]),
    "cosn": ("x-cos-forbid-overwrite", "COS_ENDPOINT", ["TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY"]),
}


@pytest.fixture(params=CLOUDS)
def bucket(request, lake, cloud):
    cloud.condition, endpoint, credentials = CLOUDS[request.param]
    lake.env |= {endpoint: cloud.url} | dict.fromkeys(credentials, "dummy")
    return f"{request.param}://lake"


def test_racing_loads_of_objects_all_land(lake, cloud, bucket):
    lake.run("create", f"{bucket}/t", "--schema", "id BIGINT")
    cloud.objects |= {f"in/{n}.jsonl": b'{"id": %d}\n' % n for n in range(4)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: lake.run("load", f"{bucket}/t", f"{bucket}/in/{n}.jsonl"), range(4)))
    lake.run("load", f"{bucket}/t", f"{bucket}/in")
    lake.run("optimize", f"{bucket}/t")
    assert sorted(row["id"] for row in lake.lines("read", f"{bucket}/t")) == [0, 1, 2, 3]


def test_a_bucket_that_overwrites_gets_no_data(lake, cloud, bucket):
    cloud.condition = "none"
    lake.fails("unsupported_storage", "load", f"{bucket}/t", lake.write("a.jsonl", [{"id": 1}]), status=2)
    assert (set(cloud.written), cloud.objects) == ({"t/_lakegate/put-if-absent"}, {})


@pytest.mark.parametrize("scheme", ["az", *CLOUDS])
def test_without_credentials_nothing_is_asked(lake, cloud, scheme):
    endpoints = ["AZURE_STORAGE_ENDPOINT", "AZURE_MSI_ENDPOINT", *(it[1] for it in CLOUDS.values())]
    metadata = dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], cloud.url.removeprefix("http://"))
    lake.env = dict.fromkeys(endpoints, cloud.url) | metadata | {"AZURE_STORAGE_ACCOUNT_NAME": "a"}
    assert "no credentials" in lake.run("read", f"{scheme}://lake/t", status=2).stderr
