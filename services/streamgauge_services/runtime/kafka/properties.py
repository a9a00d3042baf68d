"""Kafka client properties, with Java or librdkafka keys, from a file and the environment."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import SecretStr

from streamgauge.errors import SpecError
from streamgauge_services.runtime.kafka import msk

VARIABLE_PREFIX = "STREAMGAUGE_CLIENT_"

# Common in files shared with Java clients, and unknown to librdkafka.
_JAVA_ONLY = re.compile(
    r"(key|value)\.(de)?serializer|schema\.registry\..*|basic\.auth\..*|max\.poll\.records|max\.block\.ms"
    r"|buffer\.memory|max\.request\.size|default\.api\.timeout\.ms|ssl\.(enabled\.protocols|protocol)"
    r"|ssl\.truststore\.password"
)
_MSK_PACKAGE = "software.amazon.msk.auth.iam."
_CALLBACK_KEYS = "sasl.client.callback.handler.class", "sasl.login.callback.handler.class"
_LINE = re.compile(r"((?:\\.|[^\\=:\s])*)\s*[=:]?\s*(.*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
_JAAS_OPTION = re.compile(r"""([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;"']+))""")
_PEM = re.compile(r"(-----BEGIN [A-Z0-9 ]+-----)([^-]*)(-----END [A-Z0-9 ]+-----)")
_INLINE_PEM = {
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
}


class ClientProperties(dict[str, str]):
    """librdkafka's settings. The repr omits the values."""

    def __repr__(self) -> str:
        return f"Properties({', '.join(self)})"

    def redact_secrets(self, text: str) -> str:
        for key, value in self.items():
            if value and re.search(r"password|secret|passphrase|\.pem$|\.config$", key):
                text = text.replace(value, "[hidden]")
        return text


def load_client_properties(
    file: Path | None, provided: Mapping[str, SecretStr], variable_prefix: str = VARIABLE_PREFIX
) -> ClientProperties:
    """Merge `file`, `provided` and the environment (such as `SASL_PASSWORD`), in increasing priority."""
    layers = (
        _read_properties_file(file) if file else {},
        {key: value.get_secret_value() for key, value in provided.items()},
        {
            name.removeprefix(variable_prefix).lower().replace("_", "."): value
            for name, value in os.environ.items()
            if name.startswith(variable_prefix) and name != f"{variable_prefix}FILE" and value
        },
    )
    # A higher layer's password overrides a lower one's JAAS line; a store and its type may be in two layers.
    merged = {key: value for layer in layers for key, value in _translate_login(layer).items()}
    merged = _translate_stores(merged)
    return ClientProperties({key: value for key, value in merged.items() if not _JAVA_ONLY.fullmatch(key)})


def _read_properties_file(file: Path) -> dict[str, str]:
    """Parse the format of `java.util.Properties`."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SpecError(f"cannot read the client properties in {file}: {cause}") from None
    properties, logical_line = {}, ""
    for line_number, line in enumerate([*text.split("\n"), ""], 1):
        line = line.lstrip()
        if not logical_line and (not line or line[0] in "#!"):
            continue
        logical_line += line
        if (len(line) - len(line.rstrip("\\"))) % 2:
            logical_line = logical_line[:-1]
            continue
        key, value = map(_unescape_text, _LINE.findall(logical_line)[0])
        # The message omits the line, which is most often the continuation of a secret.
        if not re.fullmatch(r"[a-z0-9_]+(\.[a-z0-9_]+)+|acks|debug|retries|partitioner|log_level", key):
            raise SpecError(
                f"line {line_number} of {file} is not a client property; continue a line with a backslash"
            )
        properties[key], logical_line = value if "password" in key else value.rstrip(), ""
    return properties


def _unescape_text(text: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", decode_escape, text)


def _translate_login(layer: Mapping[str, str]) -> dict[str, str]:
    properties = {("sasl.mechanism" if key == "sasl.mechanisms" else key): v for key, v in layer.items()}
    jaas = properties.pop("sasl.jaas.config", "")
    options = {name: _unescape_text("".join(forms)) for name, *forms in _JAAS_OPTION.findall(jaas)}
    iam_keys = [key for key in _CALLBACK_KEYS if properties.get(key, "").startswith(_MSK_PACKAGE)]
    if iam_keys or _MSK_PACKAGE in jaas:
        login = {key: options[name] for name, key in msk.JAAS_OPTIONS.items() if name in options}
        properties = {key: value for key, value in properties.items() if key not in iam_keys}
        return login | properties | {"sasl.mechanism": msk.MECHANISM}
    if not jaas:
        return properties
    if not {"username", "password"} <= options.keys():
        raise SpecError(
            "sasl.jaas.config must give a username and a password, as for PLAIN and SCRAM; "
            "for other mechanisms use librdkafka's sasl.oauthbearer.* or sasl.kerberos.* properties"
        )
    return {"sasl.username": options["username"], "sasl.password": options["password"]} | properties


def _translate_stores(provided: Mapping[str, str]) -> dict[str, str]:
    properties = dict(provided)
    for java_key, native_key in _INLINE_PEM.items():
        if java_key in properties:  # continued lines have lost the line breaks that OpenSSL needs
            blocks = _PEM.findall(properties.pop(java_key))
            if not blocks:
                raise SpecError(f"{java_key} must be PEM text, from -----BEGIN to -----END")
            properties[native_key] = "".join(f"{a}\n{''.join(body.split())}\n{z}\n" for a, body, z in blocks)
    if properties.get("ssl.endpoint.identification.algorithm") == "":
        properties["ssl.endpoint.identification.algorithm"] = "none"

    trust_type = properties.pop("ssl.truststore.type", "PEM").upper()
    if trust_store := properties.pop("ssl.truststore.location", None):
        if trust_type != "PEM" or trust_store.lower().endswith((".jks", ".p12", ".pfx")):
            raise SpecError(
                f"the trust store must be PEM: run `keytool -list -rfc -keystore {trust_store} > ca.pem`, "
                "then set ssl.truststore.type=PEM and ssl.truststore.location=ca.pem"
            )
        properties["ssl.ca.location"] = trust_store

    key_type = properties.pop("ssl.keystore.type", "").upper()
    if key_store := properties.get("ssl.keystore.location"):
        if key_type == "JKS" or key_store.lower().endswith(".jks"):
            raise SpecError(
                f"the key store must be PKCS12 or PEM: run `keytool -importkeystore -srckeystore {key_store} "
                "-destkeystore client.p12`, then use client.p12 with ssl.keystore.type=PKCS12"
            )
        if key_type == "PEM":
            del properties["ssl.keystore.location"]
            properties |= {"ssl.key.location": key_store, "ssl.certificate.location": key_store}
    return properties
