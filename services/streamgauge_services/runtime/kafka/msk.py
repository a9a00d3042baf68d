"""IAM authentication for Amazon MSK, as an OAUTHBEARER token callback."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial

from streamgauge.errors import SpecError

MECHANISM = "AWS_MSK_IAM"
# Options of Java's JAAS line, and the client properties that they become.
JAAS_OPTIONS = {
    "awsProfileName": "aws.profile",
    "awsRoleArn": "aws.role.arn",
    "awsRoleSessionName": "aws.role.session.name",
}
_BROKER_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def create_oauth_config(properties: Mapping[str, str]) -> dict[str, object]:
    """Return the librdkafka properties that replace `sasl.mechanism=AWS_MSK_IAM`. None unsets a key."""
    generate_token = _create_token_generator(properties)

    def refresh_token(_config: str | None) -> tuple[str, float]:
        token, expiry_ms = generate_token()
        return token, expiry_ms / 1000

    try:  # librdkafka would only report a timeout
        refresh_token(None)
    except Exception as error:
        raise SpecError(f"{MECHANISM}: cannot sign a token; check the AWS credentials: {error}") from None
    return dict.fromkeys(JAAS_OPTIONS.values()) | {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": refresh_token}


def _create_token_generator(properties: Mapping[str, str]) -> Callable[[], tuple[str, int]]:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer  # type: ignore[import-untyped]
    except ImportError:
        raise SpecError(
            f"{MECHANISM} requires the 'msk' extra: in the checkout, pip install '.[msk]'"
        ) from None
    match = _BROKER_REGION.search(properties["bootstrap.servers"])
    region = match[1] if match else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region:
        raise SpecError(f"{MECHANISM}: the broker's host name has no region; set the variable AWS_REGION")
    if role := properties.get("aws.role.arn"):
        if "aws.profile" in properties:
            raise SpecError(f"{MECHANISM}: to assume a role from a profile, set the variable AWS_PROFILE")
        session = properties.get("aws.role.session.name", "streamgauge")
        return partial(signer.generate_auth_token_from_role_arn, region, role, session)
    if profile := properties.get("aws.profile"):
        return partial(signer.generate_auth_token_from_profile, region, profile)
    return partial(signer.generate_auth_token, region)
