"""Where S3's credentials come from. The relay stands in for STS, SSO, a container's agent and the metadata service."""

import hashlib
import json
import re
from urllib.parse import parse_qsl

import pytest
from services import KEY, SECRET

EXPIRY = "2999-01-01T00:00:00Z"
ROLE = "role_arn = arn:aws:iam::123456789012:role/etl\n"
KEYS = "aws_access_key_id = from-profile\naws_secret_access_key = hunter2\naws_session_token = hunter2\n"
BY_KEYS = f"[default]\n{ROLE}source_profile = base\n[profile base]\n{KEYS}"
METADATA_ROLES = "/latest/meta-data/iam/security-credentials/"


def issued(key):
    return json.dumps({"AccessKeyId": key, "SecretAccessKey": "s", "Token": "t", "Expiration": EXPIRY}).encode()


def signer(request):
    found = re.search("Credential=([^/]*)", request.headers.get("Authorization", ""))
    return found and found[1]


class Aws:
    """Each service issues a key that is named after it. S3 has no objects."""

    def __init__(self, lake, relay):
        self.lake, self.relay, self.sts_failure = lake, relay, None
        relay.handle = self.answer
        del lake.env["AWS_ACCESS_KEY_ID"], lake.env["AWS_SECRET_ACCESS_KEY"]
        lake.env |= {f"AWS_ENDPOINT_URL_{name}": f"{relay.url}/{name.lower()}" for name in ("STS", "SSO", "SSO_OIDC")}
        lake.env |= {"AWS_EC2_METADATA_SERVICE_ENDPOINT": relay.url, "HOME": str(lake.folder)}

    def answer(self, request):
        path = request.path.split("?")[0]
        if path.startswith("/sts"):
            action = dict(parse_qsl(request.body.decode()))["Action"]
            keys = f"<AccessKeyId>{action}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
            keys += f"<SessionToken>t</SessionToken><Expiration>{EXPIRY}</Expiration>"
            result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
            return self.sts_failure or (200, {}, f"<{action}Response>{result}</{action}Response>".encode())
        sso = {"accessKeyId": "sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 32 * 10**12}
        bodies = {
            "/sso/federation/credentials": json.dumps({"roleCredentials": sso}).encode(),
            "/container": issued("container"),
            "/latest/api/token": b"token",
            METADATA_ROLES: b"etl",
            METADATA_ROLES + "etl": issued("instance"),
        }
        if path in bodies:
            return 200, {"x-aws-ec2-metadata-token-ttl-seconds": "600"}, bodies[path]
        return (200, {}, b"<ListBucketResult/>") if "list-type" in request.path else (404, {}, b"")

    def requests(self, start):
        return [request for request in self.relay.requests if request.path.startswith(start)]

    def failure(self):
        self.relay.requests.clear()
        done = self.lake.run("schema", "s3://lake/t", "--json", status=2)
        assert "hunter2" not in done.stdout + done.stderr
        return json.loads(done.stdout)

    def key_in_use(self):
        assert self.failure()["code"] == "no_such_table"
        [key] = {signer(request) for request in self.requests("/lake")}
        return key


@pytest.fixture
def aws(lake, relay):
    return Aws(lake, relay)


@pytest.mark.parametrize("source", ["file", "process"])
def test_a_profile_gives_the_keys_and_the_endpoint(lake, s3, source):
    config = f"[profile etl]\nendpoint_url = {lake.env.pop('AWS_ENDPOINT_URL')}\n"
    if source == "file":
        lake.write("keys", f"[etl]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
    else:
        keys = {"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": SECRET, "Expiration": EXPIRY}
        config += f"credential_process = cat {lake.write('keys.json', [keys])}\n"
    lake.write("config", config)
    del lake.env["AWS_ACCESS_KEY_ID"], lake.env["AWS_SECRET_ACCESS_KEY"]
    lake.env["AWS_PROFILE"] = "etl"
    lake.load(s3.url("t"), [{"id": 1}])
    assert s3.query("t") == [{"id": 1}]


def test_each_source_comes_before_the_next(lake, relay, aws):
    lake.env["AWS_EC2_METADATA_DISABLED"] = "false"
    assert aws.key_in_use() == "instance"
    lake.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{relay.url}/container"
    assert aws.key_in_use() == "container"
    lake.write("config", f"[default]\n{KEYS}")
    assert aws.key_in_use() == "from-profile"
    lake.env |= {"AWS_WEB_IDENTITY_TOKEN_FILE": lake.write("token", "hunter2"), "AWS_ROLE_ARN": ROLE.split()[-1]}
    assert aws.key_in_use() == "AssumeRoleWithWebIdentity"
    lake.env |= {"AWS_ACCESS_KEY_ID": "from-variables", "AWS_SECRET_ACCESS_KEY": "s"}
    assert aws.key_in_use() == "from-variables" and not aws.requests("/sts")


def test_a_role_is_assumed_once_with_its_sources_keys(lake, aws):
    lake.write("config", BY_KEYS)
    assert aws.key_in_use() == "AssumeRole"
    assert [signer(request) for request in aws.requests("/sts")] == ["from-profile"]


def test_sso_uses_the_token_of_the_last_login(lake, aws):
    session = "[sso-session corp]\nsso_region = us-east-1\nsso_start_url = https://corp.test/start\n"
    lake.write("config", f"[default]\nsso_session = corp\nsso_account_id = 1\nsso_role_name = etl\n{session}")
    assert aws.failure()["code"] == "invalid_storage_settings"
    cache = f".aws/sso/cache/{hashlib.sha1(b'corp').hexdigest()}.json"
    lake.write(cache, [{"accessToken": "hunter2", "expiresAt": "2020-01-01T00:00:00Z"}])
    assert aws.failure()["code"] == "invalid_storage_settings"
    lake.write(cache, [{"accessToken": "hunter2", "expiresAt": EXPIRY}])
    assert aws.key_in_use() == "sso"
    assert [request.headers["x-amz-sso_bearer_token"] for request in aws.requests("/sso")] == ["hunter2"]


@pytest.mark.parametrize(
    ("status", "answer", "code"),
    [
        (503, "ServiceUnavailable", "unavailable"),
        (400, "Throttling", "unavailable"),
        (403, "SignatureDoesNotMatch", "invalid_storage_settings"),
    ],
)
def test_an_outage_of_sts_is_told_from_a_refusal(lake, aws, status, answer, code):
    lake.write("config", BY_KEYS)
    error = f"<ErrorResponse><Error><Code>{answer}</Code><Message>token: hunter2</Message></Error></ErrorResponse>"
    aws.sts_failure = status, {}, error.encode()
    failure = aws.failure()
    assert failure["code"] == code and answer in failure["error"] and not aws.requests("/lake")


def test_an_sts_that_hangs_up_is_an_outage(lake, relay, aws):
    lake.write("config", BY_KEYS)
    relay.handle = lambda request: None
    assert aws.failure()["code"] == "unavailable"


@pytest.mark.parametrize(
    "config",
    [
        f"[default]\n{ROLE}{KEYS}",
        f"[default]\n{ROLE}source_profile = gone\n",
        f"[default]\n{ROLE}source_profile = b\n[profile b]\n{ROLE}source_profile = default\n",
        "[default]\nsso_start_url = https://corp.test/start\n",
        "[default]\ncredential_process = echo hunter2; echo hunter2 >&2; false\n",
        "[default]\ncredential_process = echo hunter2\n",
        "[default]\naws_secret_access_key hunter2\n",
    ],
)
def test_a_broken_profile_is_refused_and_no_other_identity_stands_in(lake, relay, aws, config):
    lake.write("config", config)
    lake.env |= {"AWS_EC2_METADATA_DISABLED": "false", "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{relay.url}/container"}
    assert aws.failure()["code"] == "invalid_storage_settings" and relay.requests == []


def test_the_metadata_service_is_asked_only_on_request(lake, relay, aws):
    del lake.env["AWS_REGION"]
    lake.env["AWS_DEFAULTS_MODE"] = "auto"
    lake.write("config", BY_KEYS)
    assert aws.key_in_use() == "AssumeRole" and not aws.requests("/latest")
    for config in ("", f"[default]\n{ROLE}credential_source = Ec2InstanceMetadata\n"):
        lake.write("config", config)
        assert "AWS_EC2_METADATA_DISABLED=false" in aws.failure()["hint"] and relay.requests == []
    lake.env["AWS_EC2_METADATA_DISABLED"] = "false"
    assert aws.key_in_use() == "AssumeRole"
    assert [signer(request) for request in aws.requests("/sts")] == ["instance"]
