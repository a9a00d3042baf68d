"""A broker with SASL_SSL, ACLs and only the classic group protocol."""

import json
import os
import subprocess
import sys
from threading import Event

import pytest
from confluent_kafka import Producer, admin

from streamgauge_services.runtime.log import TOPICS, LogError
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.deployment.kubernetes import EXISTING, WORKERS, Pod, build
from tests.faults.service import TIMEOUT_SECONDS, Service
from tests.runtime.fake_services import (
    compute_expected_output,
    create_producer_runner,
    create_records,
    create_worker,
    read_values_by_stream,
    run_until_drained,
)
from tests.runtime.kafka.helpers import get_failures
from tests.servers.kafka import Broker, create_loopback_settings
from tests.servers.process import LOOPBACK, find_free_port, wait_until

PASSWORD = "s3cret=;word"
LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secure")
    for name in ("broker", "other"):
        request = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(
            [*request.split(), "-addext", f"subjectAltName=IP:{LOOPBACK}"],
            cwd=directory,
            check=True,
            capture_output=True,
        )
    (directory / "store.pem").write_text(
        (directory / "broker.key").read_text() + (directory / "broker.pem").read_text()
    )
    return directory


@pytest.fixture(scope="module")
def broker(directory):
    settings, secure = create_loopback_settings(), f"{LOOPBACK}:{find_free_port()}"
    for key in ("listeners", "advertised.listeners"):
        settings[key] += f",SASL_SSL://{secure}"
    settings["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL"
    settings |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": directory / "store.pem",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{SCRAM};",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{LOGIN} user_gauge="{PASSWORD}";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "group.coordinator.rebalance.protocols": "classic",
    }
    with Broker(directory, settings) as broker:
        broker.secure_address = secure
        yield broker


@pytest.fixture
def client_file(broker, directory, tmp_path):
    path = tmp_path / "client.properties"
    path.write_text(
        f"# As for a Java client\nbootstrap.servers={broker.secure_address}\n"
        "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsession.timeout.ms=45000\n"
        f'sasl.jaas.config={LOGIN} \\\n    username="gauge" \\\n    password="{PASSWORD}";\n'
        f"ssl.truststore.type=PEM\nssl.truststore.location={directory / 'broker.pem'}\n"
    )
    return path


def grant_permissions(broker, prefix, resource, *operations):
    client = admin.AdminClient({"bootstrap.servers": broker.address})
    binding = (
        admin.ResourceType[resource],
        prefix + ".",
        admin.ResourcePatternType.PREFIXED,
        "User:gauge",
        "*",
    )
    rules = [
        admin.AclBinding(*binding, admin.AclOperation[name], admin.AclPermissionType.ALLOW)
        for name in operations
    ]
    for future in client.create_acls(rules).values():
        future.result()
    query = admin.AclBindingFilter(
        *binding, admin.AclOperation[operations[-1]], admin.AclPermissionType.ALLOW
    )
    wait_until(lambda: client.describe_acls(query).result())


def grant_documented_permissions(broker, prefix):
    grant_permissions(broker, prefix, "TOPIC", "READ", "WRITE", "DESCRIBE_CONFIGS", "CREATE")
    grant_permissions(broker, prefix, "GROUP", "READ")
    grant_permissions(broker, prefix, "TRANSACTIONAL_ID", "WRITE")


def test_documented_permissions_are_sufficient(broker, client_file):
    grant_documented_permissions(broker, "enough")
    settings = LogSettings(client_file=client_file, prefix="enough", partitions=2)
    assert get_failures(settings) == {}
    with open_log(settings) as log:
        run_until_drained(create_producer_runner(log, 30, per_batch=30))
        kip_848 = LogSettings(client_file=client_file, prefix="enough", client={"group.protocol": "consumer"})
        with open_log(kip_848) as other, pytest.raises(LogError, match="consumer requires Kafka 4"):
            create_worker(other, "one").run(Event())
        run_until_drained(create_worker(log, "one"))
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 30))
        assert get_failures(settings) == {}
        run_until_drained(create_worker(log))
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 30))


def test_kubernetes_overlay_authenticates_with_scram(broker, directory, tmp_path):
    client = admin.AdminClient({"bootstrap.servers": broker.address})
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    login = admin.UserScramCredentialUpsertion("gauge", scram, PASSWORD.encode())
    client.alter_user_scram_credentials([login])["gauge"].result()
    grant_documented_permissions(broker, "streamgauge")
    secrets = {
        "streamgauge-kafka-login": {"username": "gauge", "password": PASSWORD},
        "streamgauge-kafka-ca": {"ca.crt": (directory / "broker.pem").read_text()},
    }
    pod = Pod(build(EXISTING), WORKERS[1], tmp_path, secrets)
    output_text = pod.check(STREAMGAUGE_KAFKA=broker.secure_address, STREAMGAUGE_REPLICATION="1")
    assert "answers over SASL_SSL" in output_text


def test_preflight_reports_each_missing_permission(broker, client_file):
    settings = LogSettings(client_file=client_file, prefix="few", partitions=1)
    grant_permissions(broker, "few", "TOPIC", "READ")
    result = get_failures(settings)
    assert result.keys() == {"chain", *map(settings.get_topic_name, TOPICS)}
    assert "cannot create topic few.state" in result["few.state"]
    assert "grant this user Write on transactional ids prefixed few." in result["chain"]

    with open_log(LogSettings(kafka=broker.address, prefix="few", partitions=1)) as log:
        log.prepare()
    grant_permissions(broker, "few", "TRANSACTIONAL_ID", "WRITE")
    assert get_failures(settings)["few.state"] == "grant this user Write, DescribeConfigs on topic few.state"

    grant_permissions(broker, "few", "TOPIC", "WRITE", "DESCRIBE_CONFIGS")
    grant_permissions(broker, "few", "GROUP", "DESCRIBE")
    result = get_failures(settings)
    assert result.keys() == {"chain", "group membership"}
    assert "grant this user Read on groups prefixed few." in result["chain"]


def test_preflight_reports_untrusted_certificate(client_file, directory):
    settings = LogSettings(
        client_file=client_file, client={"ssl.truststore.location": str(directory / "other.pem")}
    )
    assert "the trust store" in get_failures(settings)["connection"]


@pytest.mark.parametrize("command", ["check", "metrics"])
def test_wrong_password_is_reported_and_redacted(client_file, command):
    variables = {"CLIENT_FILE": str(client_file), "CLIENT_SASL_PASSWORD": "wr0ng-one", "PORT": "0"}
    completed = subprocess.run(
        [sys.executable, "-m", "streamgauge_services", command],
        env=os.environ | {f"STREAMGAUGE_{name}": value for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )
    output_text = completed.stdout + completed.stderr
    assert completed.returncode == 1
    assert "check sasl.mechanism, the user name and the password" in output_text
    assert "wr0ng" not in output_text
    assert "s3cret" not in output_text


def test_monitor_requires_only_read_permission(broker, client_file, tmp_path):
    owner = {"bootstrap.servers": broker.address}
    client, producer = admin.AdminClient(owner), Producer(owner)
    for future in client.create_topics([admin.NewTopic(f"shop.{name}", 1) for name in ("s", "l")]).values():
        future.result()
    for n in range(200):
        producer.produce("shop.s", json.dumps({"id": f"t{n}", "score": n / 200}))
        producer.produce("shop.l", json.dumps({"id": f"t{n}", "label": n % 2}))
    assert producer.flush(60) == 0
    grant_permissions(broker, "shop", "TOPIC", "READ")
    outside = {
        "stream": "shop",
        "scores": {"topic": "shop.s"},
        "labels": {"topic": "shop.l"},
        "lateness": "0s",
    }
    config = {"folder": str(tmp_path / "log"), "models": ["external:column=score"], "classes": ["0", "1"]}
    path = tmp_path / "monitor.yml"
    path.write_text(json.dumps(config | {"outside": outside | {"client_file": str(client_file)}}))
    monitor = Service("monitor", path)
    try:
        wait_until(lambda: monitor.is_ready() and monitor.sum_series("events_total") == 200, TIMEOUT_SECONDS)
    finally:
        monitor.stop()
    assert "s3cret" not in monitor.output.read_text()
