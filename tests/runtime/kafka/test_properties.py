import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr, ValidationError

from streamgauge.errors import SpecError
from streamgauge_services.runtime.kafka.properties import load_client_properties
from streamgauge_services.runtime.log_factory import open_log
from streamgauge_services.runtime.log_settings import LogSettings
from tests.servers.process import LOOPBACK, find_free_port


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("properties") / "client.properties"

    def read(text, overrides=None):
        path.write_bytes(text.encode())
        return load_client_properties(path, overrides or {})

    return read


@pytest.mark.parametrize(
    "text",
    [
        "linger.ms=5\nsasl.password=a=b:c",
        "\ufeff# note\r\n\r\n! note \\\r\n  linger.ms = 5  \r\nsasl.password : a\\=b\\:c\r\n",
        "linger.ms 5\nsasl.password=\\u0061=\\\n     b:c\nkey.serializer=org.example.Any\n",
    ],
)
def test_java_properties_syntax_variants_are_equivalent(read, text):
    assert read(text) == {"linger.ms": "5", "sasl.password": "a=b:c"}


@pytest.mark.parametrize(
    ("quoted", "password"), [('"p w;"', "p w;"), ("'p=\"'", 'p="'), (r'"p\\"w"', 'p"w'), ("plain", "plain")]
)
def test_jaas_config_sets_username_and_password(read, quoted, password):
    result = read(f'sasl.jaas.config=x.ScramLoginModule required username="me" password={quoted};')
    assert result == {"sasl.username": "me", "sasl.password": password}


def test_java_stores_become_librdkafka_properties(read):
    assert read(
        "ssl.truststore.type=PEM\nssl.truststore.certificates=-----BEGIN CERTIFICATE----- \\\n AA\\\n BB \\\n"
        " -----END CERTIFICATE-----\nssl.keystore.type=PEM\nssl.keystore.location=me.pem\n"
        "ssl.endpoint.identification.algorithm=\n"
    ) == {
        "ssl.ca.pem": "-----BEGIN CERTIFICATE-----\nAABB\n-----END CERTIFICATE-----\n",
        "ssl.key.location": "me.pem",
        "ssl.certificate.location": "me.pem",
        "ssl.endpoint.identification.algorithm": "none",
    }


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("ssl.truststore.location=trust.jks", "keytool -list -rfc"),
        ("ssl.keystore.location=keys.jks", "keytool -importkeystore"),
        ('sasl.jaas.config=x.Krb5LoginModule required keyTab="hunter2";', "sasl.kerberos"),
        ("sasl.password=\nhunter2\n", "line 2 of"),
    ],
)
def test_unsupported_property_error_omits_secret(read, text, hint):
    with pytest.raises(SpecError, match=hint) as error_info:
        read(text)
    assert "hunter2" not in str(error_info.value)


def test_environment_overrides_settings_and_file(read, monkeypatch):
    monkeypatch.setenv("STREAMGAUGE_CLIENT_SASL_PASSWORD", "variable")
    monkeypatch.setenv("STREAMGAUGE_CLIENT_FILE", "a setting, not a property")
    overrides = {"sasl.username": SecretStr("given"), "sasl.password": SecretStr("given")}
    result = read('sasl.jaas.config=x required username="file" password="file";\nacks=all', overrides)
    assert result == {"sasl.username": "given", "sasl.password": "variable", "acks": "all"}
    assert "variable" not in f"{result} {result!r}"


def test_settings_redact_secrets_and_report_unknown_property():
    settings = LogSettings(kafka=f"{LOOPBACK}:{find_free_port()}", client={"sasl.pasword": "hunter2"})
    with pytest.raises(SpecError, match=r"sasl\.pasword") as misspelt:
        open_log(settings)
    with pytest.raises(ValidationError, match="not both") as invalid:
        LogSettings(kafka="127.0.0.1:1", folder="log", client={"sasl.password": "hunter2"})
    assert (
        "hunter2"
        not in f"{settings} {settings!r} {settings.model_dump_json()} {misspelt.value} {invalid.value}"
    )


_PIECES = [
    "sasl.jaas.config",
    "ssl.keystore.key",
    "a.b",
    "password",
    "-----BEGIN X-----",
    *"=:\\\n\r\"' ;#u0",
]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3), max_size=30))
def test_arbitrary_text_parses_or_raises_spec_error(read, pieces):
    with contextlib.suppress(SpecError):
        assert all(isinstance(value, str) for value in read("".join(pieces)).values())


def test_kerberos_error_names_the_source_build():
    client = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "GSSAPI"}
    with pytest.raises(SpecError, match="for Kerberos build confluent-kafka from source"):
        open_log(LogSettings(kafka=f"{LOOPBACK}:{find_free_port()}", client=client))
