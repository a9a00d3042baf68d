"""A broker that behaves as managed services do: a topic policy, and Amazon MSK's IAM tokens."""

import base64
import os
import re
import time
from threading import Event

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka.admin import AdminClient, ConfigResource

from streamgauge.errors import SpecError
from streamgauge_services.config.load import load
from streamgauge_services.ingest.preflight import check_streams
from streamgauge_services.runtime.kafka import msk
from streamgauge_services.runtime.log import LogError
from streamgauge_services.runtime.log_factory import open_log, run_preflight
from streamgauge_services.runtime.log_settings import LogSettings
from tests.runtime.fake_services import (
    compute_expected_output,
    create_producer_runner,
    create_records,
    create_worker,
    read_values_by_stream,
    run_until_drained,
)
from tests.runtime.kafka.helpers import get_failures
from tests.servers.kafka import Broker, compile_plugins, create_loopback_settings
from tests.servers.process import LOOPBACK, find_free_port, wait_until

IAM_CLIENT = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "AWS_MSK_IAM"}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    settings, iam_address = create_loopback_settings(), f"{LOOPBACK}:{find_free_port()}"
    for key in ("listeners", "advertised.listeners"):
        settings[key] += f",IAM://{iam_address}"
    settings["listener.security.protocol.map"] += ",IAM:SASL_PLAINTEXT"
    settings |= {
        "create.topic.policy.class.name": "ManagedTopicPolicy",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.iam.oauthbearer.sasl.server.callback.handler.class": "MskTokenValidator",
        "listener.name.iam.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;"
        ),
    }
    plugins = compile_plugins(tmp_path_factory.mktemp("plugins"))
    with Broker(tmp_path_factory.mktemp("managed"), settings, plugins=plugins) as broker:
        broker.iam_address = iam_address
        yield broker


@pytest.fixture(autouse=True)
def aws_environment(monkeypatch, tmp_path):
    """Dummy credentials, and no other source of them."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "config"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
        "ACCESS_KEY_ID": "TESTKEY",
        "SECRET_ACCESS_KEY": "test-secret",
        "REGION": "eu-west-1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)


def assert_pipeline_runs(settings):
    with open_log(settings) as log:
        run_until_drained(create_producer_runner(log, 30, per_batch=30))
        run_until_drained(create_worker(log, "one"))
        assert read_values_by_stream(log, "predictions") == compute_expected_output(create_records(0, 30))


@pytest.mark.parametrize(
    ("prefix", "expected_keys"),
    [
        ("no-segment-ms", {"cleanup.policy", "max.message.bytes"}),
        ("only-cleanup-policy", {"cleanup.policy"}),
    ],
)
def test_rejected_tuning_keys_are_omitted(broker, prefix, expected_keys):
    settings = LogSettings(kafka=broker.address, prefix=prefix, partitions=1)
    assert get_failures(settings) == {}
    assert_pipeline_runs(settings)
    admin = AdminClient({"bootstrap.servers": broker.address})
    (future,) = admin.describe_configs([ConfigResource("topic", f"{prefix}.state")]).values()
    assert {key for key, entry in future.result().items() if entry.source == 1} == expected_keys


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefix": "no-compaction"}, "no-compaction.(state|blobs): no compaction; create it manually"),
        ({"prefix": "no-segment-ms.2", "topic_config": {"alerts": {"segment.ms": "9"}}}, "topic_config"),
        ({"prefix": "typo", "topic_config": {"alerts": {"retension.ms": "9"}}}, "retension.ms"),
    ],
)
def test_rejected_required_key_raises_without_retry(broker, options, message):
    settings = LogSettings(kafka=broker.address, partitions=1, **options)
    failures = get_failures(settings).values()
    assert failures
    assert all(re.search(message, failure) for failure in failures)
    with open_log(settings) as log, pytest.raises(LogError, match=message):
        create_worker(log, "one").run(Event())


def test_pipeline_and_monitor_authenticate_with_iam(broker):
    settings = LogSettings(kafka=broker.iam_address, prefix="iam", partitions=1, client=IAM_CLIENT)
    assert_pipeline_runs(settings)
    assert get_failures(settings) == {}
    topics = {"scores": {"topic": "iam.events"}, "labels": {"topic": "iam.predictions"}}
    outside = {"stream": "s", "kafka": broker.iam_address, "client": IAM_CLIENT, **topics}
    config = load(None, {}, {"kafka": broker.address, "outside": outside})
    assert not [result for result in check_streams(config.outside, config.rules) if "outside" in result[0]]


@pytest.mark.parametrize(
    "login",
    [
        "sasl.mechanism=AWS_MSK_IAM\n"
        'sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName="prod";\n'
        "sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        "sasl.mechanism=OAUTHBEARER\n"
        'sasl.jaas.config=x.OAuthBearerLoginModule required awsProfileName="prod";\n'
        "sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ],
)
def test_java_iam_properties_select_profile(broker, tmp_path, monkeypatch, login):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "WRONGKEY")
    (tmp_path / "credentials").write_text("[prod]\naws_access_key_id=TESTKEY\naws_secret_access_key=s\n")
    (path := tmp_path / "client.properties").write_text(f"security.protocol=SASL_PLAINTEXT\n{login}")
    assert next(run_preflight(LogSettings(kafka=broker.iam_address, client_file=path), []))[1]
    assert "connection" in get_failures(LogSettings(kafka=broker.iam_address, client=IAM_CLIENT))


def test_iam_token_is_refreshed_without_polling(broker, monkeypatch):
    generate_token, calls = MSKAuthTokenProvider.generate_auth_token, []

    def generate_short_lived_token(region):
        calls.append(region)
        return generate_token(region)[0], int(time.time() * 1000) + 2000

    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", generate_short_lived_token)
    with open_log(LogSettings(kafka=broker.iam_address, client=IAM_CLIENT)):
        wait_until(lambda: len(calls) >= 4, 30)


@pytest.mark.parametrize(
    ("variable", "message"),
    [("AWS_REGION", "set the variable AWS_REGION"), ("AWS_ACCESS_KEY_ID", "AWS credentials")],
)
def test_missing_aws_setting_raises(monkeypatch, variable, message):
    monkeypatch.delenv(variable)
    with pytest.raises(SpecError, match=message):
        open_log(LogSettings(kafka=f"{LOOPBACK}:{find_free_port()}", client=IAM_CLIENT))


def test_region_in_broker_host_name_overrides_environment():
    config = msk.create_oauth_config({"bootstrap.servers": "b-1.x.c2.kafka.us-east-2.amazonaws.com:9098"})
    token, expiry = config["oauth_cb"](None)
    assert base64.urlsafe_b64decode(token + "==").startswith(b"https://kafka.us-east-2.amazonaws.com/")
    assert 800 < expiry - time.time() <= 900
