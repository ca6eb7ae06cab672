"""Reaching S3: the endpoint, the region and the credentials.

delta-rs and polars each know only part of AWS's credential chain. So boto3 alone finds the
credentials and renews them, and the other two are handed what it has found.
"""

import os
import re
import time
from functools import lru_cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError, NoCredentialsError

# A dead server fails a request within 20 s. The caller decides whether to go on trying.
_CONNECT_SECONDS = 4
_CONFIG = Config(
    connect_timeout=_CONNECT_SECONDS,
    read_timeout=8,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Many other servers lack the checksums that AWS has added.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_POLARS_ASKS_AGAIN_SECONDS = 60


class Connection:
    """May be used from several threads."""

    def __init__(self, bucket: str) -> None:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        self._credentials = session.get_credentials()
        if self._credentials is None:
            raise NoCredentialsError
        self.client: Any = session.client("s3", config=_CONFIG)
        # boto3 follows S3's redirect to a bucket's region, but delta-rs and polars do not.
        if (region := _region_of(self.client, bucket)) not in (None, self.client.meta.region_name):
            self.client = session.client("s3", region, config=_CONFIG)
        self.is_checked = False
        """Whether the bucket is known to honour conditional writes."""
        region, endpoint = self.client.meta.region_name, self.client.meta.endpoint_url
        self.options = {
            "aws_region": "us-east-1" if region == "aws-global" else region,
            "aws_endpoint_url": endpoint,
            "allow_http": str(endpoint.startswith("http://")).lower(),
            "connect_timeout": f"{_CONNECT_SECONDS}s",
        }

    def keys(self) -> dict[str, str]:
        """Temporary ones are renewed while they still have ten minutes or more."""
        keys = self._credentials.get_frozen_credentials()
        found = {"aws_access_key_id": keys.access_key, "aws_secret_access_key": keys.secret_key}
        return found | ({"aws_session_token": keys.token} if keys.token else {})

    def keys_for_polars(self) -> tuple[dict[str, str], int]:
        return self.keys(), int(time.time()) + _POLARS_ASKS_AGAIN_SECONDS


def _region_of(client: Any, bucket: str) -> str | None:
    """S3 names it even when it refuses the request."""
    try:
        reply = client.head_bucket(Bucket=bucket)
    except ClientError as error:
        reply = error.response
    region = reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", "")
    # Other providers may put a place there that they do not take for a region.
    return region if re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region) else None


def connection(bucket: str) -> Connection:
    """Kept for the process, since making one takes a tenth of a second and may ask for a role."""
    variables = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _connect(bucket, variables)


@lru_cache(maxsize=4)
def _connect(bucket: str, _variables: frozenset[tuple[str, str]]) -> Connection:
    return Connection(bucket)
