"""Delta Sharing, through the real client."""

import json
from datetime import UTC, datetime

import delta_sharing
import pyarrow as pa
import pytest
import requests
from deltalake import write_deltalake
from services import eventually
from watching import secret

TABLE = "/delta-sharing/shares/partners/schemas/ads/tables/daily"
DAILY = "lake/ads/daily"
CITIES = ["Oslo", "西湖", "a b/c=d%20+?#", "line\u2028break", None]


def share(tables=("ads.daily",), more=""):
    return f'[[shares]]\nname = "partners"\ntables = {list(tables)}\ntokens = ["partner"]\n{more}\n'


def profile(server, token="partner"):
    content = {"shareCredentialsVersion": 1, "endpoint": f"{server.url}/delta-sharing", "bearerToken": secret(token)}
    return str(server.lake.path(server.lake.write(f"{token}.share", json.dumps(content))))


def read(server, table="ads.daily", **options):
    return delta_sharing.load_as_pandas(f"{profile(server)}#partners.{table}", **options)


def query(server, **body):
    return server.call(f"{TABLE}/query", "partner", "POST", json=body)


def links(server, **body):
    return [json.loads(line)["file"]["url"] for line in query(server, **body).text.splitlines()[2:]]


def load_cities(lake, table):
    lake.load(table, [{"id": n, "city": city} for n, city in enumerate(CITIES)], "--partition-by", "city")


def cities(frame):
    return list(frame.sort_values("id")["city"])


def test_the_client_reads_any_version_of_a_table_that_evolved(lake, watcher):
    load_cities(lake, DAILY)
    between = datetime.now(UTC).isoformat()
    lake.load(DAILY, [{"id": 9, "city": "Oslo", "geo": {"lat": 59.9}}], "--merge-schema")
    watcher.start(share())
    newest = read(watcher, "ADS.Daily").sort_values("id")
    assert cities(newest) == [*CITIES, "Oslo"] and list(newest["geo"]) == [None] * 5 + [{"lat": 59.9}]
    for earlier in (read(watcher, version=0), read(watcher, timestamp=between)):
        assert cities(earlier) == CITIES and list(earlier.columns) == ["id", "city"]
    url = f"{profile(watcher)}#partners.ads.daily"
    assert delta_sharing.get_table_version(url) == delta_sharing.get_table_version(url, between) == 1
    assert list(delta_sharing.get_table_metadata(url).partition_columns) == ["city"]


def test_a_client_that_insists_on_the_delta_format_gets_it(lake, watcher):
    load_cities(lake, DAILY)
    watcher.start(share())
    assert cities(read(watcher, use_delta_format=True)) == CITIES


def test_a_file_of_several_pieces_arrives_whole_and_in_ranges(lake, watcher):
    write_deltalake(lake.path(DAILY), pa.table({"n": [n * 2654435761 % 2**61 for n in range(400_000)]}))
    (file,) = lake.path(DAILY).glob("*.parquet")
    watcher.start(share())
    (url,), content = links(watcher), file.read_bytes()
    assert len(content) > 1 << 20 and requests.get(url, timeout=60).content == content
    assert requests.head(url, timeout=60).headers["Content-Length"] == str(len(content))
    assert requests.get(url, headers={"Range": "bytes=-8"}, timeout=60).content == content[-8:]
    assert requests.get(url, headers={"Range": f"bytes={len(content)}-"}, timeout=60).status_code == 416


def test_a_limit_cuts_the_files_only_without_predicates(lake, watcher):
    load_cities(lake, DAILY)
    watcher.start(share())
    assert len(links(watcher, limitHint=2)) == len(read(watcher, limit=2)) == 2
    assert len(links(watcher, limitHint=1, predicateHints=["city = '西湖'"])) == 5


def test_listings_come_in_pages(watcher):
    watcher.start(share(["dws.b", "ads.daily", "top", "eu.ads.c", "ads.a"]))
    client = delta_sharing.SharingClient(profile(watcher))
    (found,) = client.list_shares()
    assert [schema.name for schema in client.list_schemas(found)] == ["ads", "default", "dws", "eu_ads"]
    assert [table.name for table in client.list_tables(client.list_schemas(found)[0])] == ["a", "daily"]
    pages, token = [], ""
    while token is not None:
        parameters = {"maxResults": 2, "pageToken": token}
        page = watcher.call("/delta-sharing/shares/partners/all-tables", "partner", params=parameters).json()
        pages.append([item["name"] for item in page["items"]])
        token = page.get("nextPageToken")
    assert pages == [["a", "daily"], ["top", "b"], ["c"]]


def test_only_a_named_token_reaches_only_the_named_tables(lake, watcher):
    lake.load(DAILY, [{"id": 1}], "--set", "owner.note=internal")
    lake.load(DAILY, [{"id": ["text"]}], "--on-violation", "quarantine")
    lake.load("lake/ads/other", [{"id": 1}])
    watcher.start(share())
    assert delta_sharing.SharingClient(profile(watcher, "rival")).list_shares() == []
    statuses = {token: watcher.call(f"{TABLE}/metadata", token).status_code for token in ("rival", "owner", "nobody")}
    assert statuses == {"rival": 404, "owner": 404, "nobody": 401}
    other = watcher.call(TABLE.replace("daily", "other") + "/metadata", "partner")
    assert other.json()["errorCode"] == "RESOURCE_DOES_NOT_EXIST"
    assert watcher.call("/v1/tables/ads.daily/quarantine", "partner").status_code == 403
    assert len(links(watcher)) == 1 and "internal" not in query(watcher).text


def test_a_log_that_names_a_file_of_the_quarantine_gets_no_link(lake, watcher):
    lake.load(DAILY, [{"id": 1}, {"id": ["text"]}], "--schema", "id INT", "--on-violation", "quarantine")
    (quarantined,) = lake.path(f"{DAILY}/_lakegate/held").iterdir()
    add = {"path": f"_lakegate/held/{quarantined.name}", "partitionValues": {}, "size": 1, "modificationTime": 0}
    lake.write(f"{DAILY}/_delta_log/{1:020}.json", [{"add": add | {"dataChange": True}}])
    watcher.start(share())
    assert query(watcher).status_code == 400 and "outside its own data" in query(watcher).text


def test_a_link_expires_and_cannot_be_altered(lake, watcher):
    lake.load(DAILY, [{"id": 1}])
    watcher.start(share() + '[sharing]\nurl_lifetime = "3s"')
    (url,) = links(watcher)
    assert requests.get(url, timeout=60).ok
    assert requests.get(url.replace("/files/ey", "/files/ez"), timeout=60).status_code == 403
    eventually(lambda: requests.get(url, timeout=60).status_code == 403)


def test_history_can_be_withheld(lake, watcher):
    lake.load(DAILY, [{"id": 1}])
    lake.load(DAILY, [{"id": 2}], "--mode", "overwrite")
    watcher.start(share(more="history = false") + '[sharing]\npublic_url = "https://lake.example/"')
    assert [query(watcher, version=version).status_code for version in (0, 1)] == [403, 200]
    (url,) = links(watcher)
    assert url.startswith("https://lake.example/delta-sharing/files/")


def test_a_wrong_query_is_explained_without_the_servers_paths(lake, watcher):
    lake.load(DAILY, [{"id": 1}])
    watcher.start(share())
    for body, expected in [
        ({"version": 7}, "ads.daily has no version 7"),
        ({"version": -1}, "cannot be read"),
        ({"timestamp": "2001-01-01T00:00:00Z"}, "ads.daily has no version at"),
        ({"timestamp": "yesterday"}, "not a timestamp"),
        ({"startingVersion": 0}, "not the changes"),
    ]:
        answer = query(watcher, **body)
        assert answer.status_code == 400 and expected in answer.json()["message"]
        assert str(lake.folder) not in answer.text


@pytest.mark.parametrize(
    ("key", "value", "feature"),
    [
        ("delta.enableDeletionVectors", "true", "deletion vectors"),
        ("delta.columnMapping.mode", "name", "column mapping"),
        ("delta.enableTypeWidening", "true", "type widening"),
    ],
)
def test_a_table_whose_files_would_mislead_is_refused(lake, watcher, webhook, key, value, feature):
    if feature == "type widening":
        lake.load(DAILY, [{"id": 1}], "--set", f"{key}={value}")
    else:
        write_deltalake(lake.path(DAILY), pa.table({"id": [1]}), configuration={key: value})
    watcher.start(share())
    with pytest.raises(requests.HTTPError, match="raw files"):
        read(watcher)
    assert feature in query(watcher).json()["message"] and feature in webhook.wait_for("share_broken")["details"][0]


def test_a_broken_pin_turns_recipients_away_and_tells_the_owner(lake, watcher, webhook):
    lake.load(DAILY, [{"id": 1}], "--schema", "id INT")
    lake.path("daily.sql").write_text("id INT\r\n", encoding="utf-8-sig")
    watcher.start(share(more='schemas = { "ads.daily" = "@daily.sql" }'))
    lake.load(DAILY, [{"id": 2, "more": 1}], "--merge-schema")
    assert len(read(watcher)) == 2

    lake.run("alter", DAILY, "--type", "id BIGINT")
    alert = webhook.wait_for("share_broken")
    assert (alert["table"], alert["version"], alert["changes"][0]["path"]) == ("ads.daily", 3, "id")
    with pytest.raises(requests.HTTPError, match="409"):
        read(watcher)
    assert "widen id long (was integer)" in query(watcher).json()["message"]
    assert watcher.metrics()['share_broken{table="ads.daily",share="partners"}'] == 1

    lake.run("rollback", DAILY, "--to", "2")
    assert len(read(watcher)) == 2 and len(webhook.alerts("share_broken")) == 1


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (share(more='schemas = { "ads.daily" = "@missing.sql" }'), "cannot read missing.sql"),
        (share(more='schemas = { "ads.daily" = "id INTT" }'), "INTT"),
        (share(["a.b.c", "a_b.C"]), "by one name"),
        (share() + '[sharing]\nurl_lifetime = "200h"', "168h"),
    ],
)
def test_a_wrong_share_stops_the_server_at_its_start(lake, watcher, config, expected):
    watcher.configure(config)
    assert expected in lake.run("serve", "--config", "server.toml", status=2).stderr


@pytest.mark.parametrize("proxied", [False, True])
def test_the_client_reads_a_table_on_s3(lake, s3, watcher, proxied):
    load_cities(lake, s3.url(DAILY))
    watcher.start(share() + f"[sharing]\nproxy_files = {json.dumps(proxied)}", warehouse=s3.url("lake"))
    assert cities(read(watcher)) == cities(read(watcher, use_delta_format=True)) == CITIES
    assert all(url.startswith(watcher.url if proxied else f"http://127.0.0.1:{s3.port}/") for url in links(watcher))


def test_a_link_to_s3_expires(lake, s3, watcher):
    lake.load(s3.url(DAILY), [{"id": 1}])
    watcher.start(share() + '[sharing]\nurl_lifetime = "3s"', warehouse=s3.url("lake"))
    (url,) = links(watcher)
    assert requests.get(url, timeout=60).ok
    eventually(lambda: requests.get(url, timeout=60).status_code == 403)
