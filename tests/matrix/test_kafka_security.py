"""Streams from a broker of Apache Kafka that has TLS, SCRAM, client certificates, OIDC and ACLs."""

import base64
import contextlib
import json
import shlex
import ssl
import subprocess
import time

import pytest
from confluent_kafka import admin as kafka_admin
from confluent_kafka.admin import AclOperation, AclPermissionType, ResourcePatternType, ResourceType
from kafka_cluster import Cluster
from services import Kafka, as_flags, eventually
from test_stream import ids, records
from test_stream_flink import job
from token_endpoint import CLIENT_ID, CLIENT_SECRET, oidc_settings, token_endpoint

PASSWORD = "hush-hush"
OAUTH = "org.apache.kafka.common.security.oauthbearer.OAuthBearer"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required"


def base64url(content):
    content = json.dumps(content).encode() if isinstance(content, dict) else content
    return base64.urlsafe_b64encode(content).rstrip(b"=").decode()


def run(folder, command, stdin=b""):
    return subprocess.run(shlex.split(command), cwd=folder, input=stdin, capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A folder with an authority, the keys that it signed for the broker and a client, and Java's stores of them."""
    folder, request = tmp_path_factory.mktemp("keys"), "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    for name in ["ca", "other"]:
        run(folder, f"{request} -subj /CN={name} -keyout {name}.key -out {name}.crt")
    for name in ["broker", "client"]:
        signed = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        run(folder, f"{request} -subj /CN={name} -keyout {name}.key -out {name}.crt {signed}")
        (folder / f"{name}.pem").write_text("".join((folder / f"{name}.{it}").read_text() for it in ["key", "crt"]))
    run(folder, f"openssl pkcs12 -export -in client.pem -out client.p12 -passout pass:{PASSWORD}")
    stored = f"-noprompt -storepass {PASSWORD}"
    run(
        folder,
        f"keytool -genkeypair -keyalg EC -dname CN=own -keystore ca.jks -storetype JKS {stored} -keypass {PASSWORD}",
    )
    for name in ["other", "ca"]:
        for store in ["ca.jks -storetype JKS", "ca.p12 -storetype PKCS12"]:
            run(folder, f"keytool -importcert -alias {name} -file {name}.crt -keystore {store} {stored}")
    modulus = bytes.fromhex(run(folder, "openssl rsa -in ca.key -noout -modulus").decode().split("=")[1])
    key = {"kty": "RSA", "kid": "1", "use": "sig", "alg": "RS256", "e": "AQAB", "n": base64url(modulus)}
    (folder / "jwks.json").write_text(json.dumps({"keys": [key]}))
    return folder


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, keys):
    jwks = (keys / "jwks.json").as_uri()
    settings = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client;User:etl",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "ca.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.scram.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.scram.scram-sha-512.sasl.jaas.config": f"{SCRAM};",
        "listener.name.oidc.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oidc.oauthbearer.sasl.jaas.config": f"{OAUTH}LoginModule required;",
        "listener.name.oidc.oauthbearer.sasl.server.callback.handler.class": f"{OAUTH}ValidatorCallbackHandler",
        "listener.name.oidc.oauthbearer.connections.max.reauth.ms": 3_600_000,
        # Without this, the broker takes a token that is meant for another audience.
        "sasl.oauthbearer.jwt.validator.class": "org.apache.kafka.common.security.oauthbearer.BrokerJwtValidator",
        "sasl.oauthbearer.jwks.endpoint.url": jwks,
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.clock.skew.seconds": 0,
    }
    listeners = {"SCRAM": "SASL_SSL", "MUTUAL": "SSL", "OIDC": "SASL_PLAINTEXT"}
    allowed = [f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}"]
    with Cluster(tmp_path_factory.mktemp("kafka"), 1, listeners, settings, allowed) as started:
        admin, hashing = (
            started.admin(),
            kafka_admin.ScramCredentialInfo(kafka_admin.ScramMechanism.SCRAM_SHA_512, 4096),
        )
        users = [kafka_admin.UserScramCredentialUpsertion(it, hashing, PASSWORD.encode()) for it in ["etl", "guest"]]
        for made in admin.alter_user_scram_credentials(users).values():
            made.result()
        yield started


@pytest.fixture
def kafka(cluster):
    with contextlib.closing(Kafka(cluster.address)) as started:
        started.send(*records(0, 1))
        yield started


def stream(cluster, listener, kafka, settings, *flags):
    address = cluster.addresses[0][listener]
    return ["stream", "t", "-b", address, "-t", kafka.topic, "--max-latency", "200ms", *as_flags(settings), *flags]


def flink_job(cluster, listener, kafka, settings):
    settings = settings | {"bootstrap.servers": cluster.addresses[0][listener]}
    return [*job(kafka, {f"properties.{key}": value for key, value in settings.items()}), "--until-end"]


def scram(keys, user="etl", password=PASSWORD):
    signing_in = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": user, "sasl.password": password}
    return {"security.protocol": "SASL_SSL", "ssl.ca.location": keys / "ca.crt", **signing_in}


def test_tls_with_scram(lake, cluster, kafka, keys):
    wrong = stream(cluster, "SCRAM", kafka, scram(keys, password="hush-wrong"))
    refusal = lake.fails("kafka_failed", *wrong, status=2).stderr
    assert "sasl.password" in refusal and "hush" not in refusal
    untrusted = scram(keys) | {"ssl.ca.location": keys / "other.crt"}
    refusal = lake.run(*stream(cluster, "SCRAM", kafka, untrusted, "--until-end"), status=2).stderr
    assert "certificate verify failed" in refusal
    assert lake.json(*stream(cluster, "SCRAM", kafka, scram(keys), "--until-end"))["written"] == 2


@pytest.mark.parametrize(("kind", "store"), [("JKS", "ca.jks"), ("PKCS12", "ca.p12"), ("PEM", "ca.crt")])
def test_javas_truststores(lake, cluster, kafka, keys, kind, store):
    settings = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.jaas.config": f'{SCRAM} username="etl" password="{PASSWORD}";',
        "ssl.truststore.type": kind,
        "ssl.truststore.location": keys / store,
        "ssl.truststore.password": PASSWORD,
        "ssl.enabled.protocols": "TLSv1.2,TLSv1.3",
    }
    lake.run(*flink_job(cluster, "SCRAM", kafka, settings))
    assert ids(lake) == [0, 1]


@pytest.mark.parametrize(("kind", "store"), [("PKCS12", "client.p12"), ("PEM", "client.pem"), ("JKS", "ca.jks")])
def test_javas_keystores(lake, cluster, kafka, keys, kind, store):
    settings = {"security.protocol": "SSL", "ssl.truststore.location": keys / "ca.jks", "ssl.keystore.type": kind}
    settings |= {"ssl.keystore.location": keys / store, "ssl.keystore.password": PASSWORD}
    if kind == "JKS":
        job = flink_job(cluster, "MUTUAL", kafka, settings)
        lake.fails("unsupported_setting", *job, status=2).names("keytool -importkeystore")
    else:
        lake.run(*flink_job(cluster, "MUTUAL", kafka, settings))
        assert ids(lake) == [0, 1]


def test_a_stream_needs_only_the_rights_to_read_its_topic_and_its_group(lake, cluster, kafka, keys):
    def allow_reading(kind):
        resource = (kind, kafka.topic, ResourcePatternType.LITERAL)
        right = kafka_admin.AclBinding(*resource, "User:guest", "*", AclOperation.READ, AclPermissionType.ALLOW)
        admin = cluster.admin()
        admin.create_acls([right])[right].result()

    alone = stream(cluster, "SCRAM", kafka, scram(keys, "guest"), "--until-end")
    lake.fails("kafka_failed", *alone, status=2).names("TopicAuthorizationFailed")
    allow_reading(ResourceType.TOPIC)
    assert "warning" not in lake.run(*alone).stderr
    kafka.send({"id": 2})
    lake.fails("kafka_failed", *alone, "-g", kafka.topic, status=2).names("GroupAuthorizationFailed")
    allow_reading(ResourceType.GROUP)
    lake.run(*alone, "-g", kafka.topic)
    assert ids(lake) == [0, 1, 2]


def signed_tokens(keys, seconds=600, audience="kafka"):
    def grant(_):
        now = int(time.time())
        claims = {"sub": CLIENT_ID, "aud": audience, "iat": now - 1, "exp": now + seconds + 1}
        text = f"{base64url({'alg': 'RS256', 'kid': '1'})}.{base64url(claims)}"
        signature = run(keys, "openssl dgst -sha256 -sign ca.key", text.encode())
        return {"access_token": f"{text}.{base64url(signature)}", "expires_in": seconds}

    return grant


def test_oidc_outlasts_its_tokens_and_an_outage_of_their_provider(lake, cluster, kafka, keys, background):
    with token_endpoint(signed_tokens(keys, seconds=5)) as endpoint:
        running = background(*stream(cluster, "OIDC", kafka, oidc_settings(endpoint.url), "-g", kafka.topic))
        eventually(lambda: len(endpoint.forms) >= 3 or running.poll() is not None)
        kafka.send({"id": 2})
        eventually(lambda: ids(lake) == [0, 1, 2])
        endpoint.is_down = True
        running.says("503 Service Unavailable")
        time.sleep(5)
        endpoint.is_down = False
        kafka.send({"id": 3})
        eventually(lambda: ids(lake) == [0, 1, 2, 3])
        assert running.stop()["written"] == 4 and "hush" not in running.log() and "eyJ" not in running.log()


def test_a_token_that_the_broker_refuses_ends_the_stream(lake, cluster, kafka, keys):
    with token_endpoint(signed_tokens(keys, audience="another")) as endpoint:
        command = stream(cluster, "OIDC", kafka, oidc_settings(endpoint.url), "--until-end")
        refusal = lake.fails("kafka_failed", *command, status=2).stderr
    assert "OAUTHBEARER" in refusal and "eyJ" not in refusal


def test_oidc_from_javas_file_of_settings(lake, cluster, kafka, keys):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "broker.pem")
    with token_endpoint(signed_tokens(keys), tls) as endpoint:
        settings = f"""
            security.protocol=SASL_PLAINTEXT
            sasl.mechanism=OAUTHBEARER
            sasl.login.callback.handler.class={OAUTH}LoginCallbackHandler
            sasl.oauthbearer.token.endpoint.url={endpoint.url}
            sasl.jaas.config={OAUTH}LoginModule required \\
              clientId="{CLIENT_ID}" clientSecret='{CLIENT_SECRET}' \\
              scope="kafka" ssl.truststore.location="{keys / "ca.jks"}";"""
        file = lake.write("client.properties", settings)
        assert lake.json(*stream(cluster, "OIDC", kafka, {}, "-F", file, "--until-end"))["written"] == 2
        assert endpoint.forms == [{"grant_type": "client_credentials", "scope": "kafka"}]
