"""moto on loopback, and botocore's verdict on a signature, which moto does not check."""

import hashlib
import logging
import os
import re
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from unittest.mock import patch
from urllib.parse import quote, unquote

import boto3
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from moto.server import ThreadedMotoServer

from providers.base import Provider, Reply

REGION = "eu-west-1"
KEY_ID, SECRET, SESSION = "AKIAFAKEFORTESTS0001", "fake/secret+for/the+tests", "fake/session+token=="
TEMPORARY_ID = "ASIAFAKEFORTESTS0002"
KEYS = {KEY_ID: Credentials(KEY_ID, SECRET), TEMPORARY_ID: Credentials(TEMPORARY_ID, SECRET, SESSION)}
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=([0-9a-f]{64})"
)


def is_signed(request, service):
    """Whether botocore comes to the same signature, over everything that AWS wants signed."""
    claim = AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))
    if not claim or claim[1] not in KEYS:
        return False
    keys, names, digest = KEYS[claim[1]], claim[3].split(";"), hashlib.sha256(request.body).hexdigest()
    required = {"host", "x-amz-date"} | {
        it for it in map(str.lower, request.headers) if it.startswith("x-amz-")
    }
    if not required <= set(names) or request.headers["X-Amz-Security-Token"] != keys.token:
        return False
    # botocore takes this header's word for the body. S3 alone insists on it.
    if request.headers.get("X-Amz-Content-SHA256", None if service == "s3" else digest) != digest:
        return False
    # S3 signs the key in its own spelling, whatever spelling was sent.
    path = quote(unquote(request.path)) if service == "s3" else request.path
    headers = {name: request.headers[name] for name in names}
    again = AWSRequest(
        request.method, f"http://{headers['host']}{path}", headers, request.body, request.query
    )
    again.context["timestamp"] = headers["x-amz-date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(keys, service, REGION)
    signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    return (claim[2], claim[4]) == (signer.credential_scope(again), signature)


def service_of(request):
    """The AWS service by the request's shape, so that a signature for the wrong service fails."""
    if "X-Amz-Target" in request.headers:
        return "logs"
    if request.path.startswith("/v2/email/"):
        return "ses"
    return "sns" if "Action" in request.form else "s3"


class Relay(Provider):
    """Passes on to moto only what is rightly signed."""

    def __init__(self, moto):
        super().__init__()
        self.moto, self.verdicts = moto, []

    def refusal(self, status):
        code = {403: "SignatureDoesNotMatch", 429: "Throttling"}.get(status, "InternalFailure")
        body = f"<ErrorResponse><Error><Code>{code}</Code><Message>Refused.</Message></Error></ErrorResponse>"
        return Reply(status, body.encode(), {"Content-Type": "text/xml"})

    def answer(self, request):
        self.verdicts.append(is_signed(request, service_of(request)))
        if not self.verdicts[-1]:
            return self.refusal(403)
        with closing(HTTPConnection(self.moto)) as moto:
            moto.request(request.method, request.target, request.body, dict(request.headers))
            answer = moto.getresponse()
            headers = {name.title(): value for name, value in answer.getheaders()}
            own = ("Connection", "Date", "Server", "Transfer-Encoding")
            return Reply(answer.status, answer.read(), {it: headers[it] for it in headers if it not in own})


@contextmanager
def running_moto():
    """Runs moto and yields its address. Meanwhile boto3 sees none of the machine's AWS settings."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    variables |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with patch.dict(os.environ, variables | {"AWS_EC2_METADATA_DISABLED": "true"}, clear=True):
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        try:
            yield f"127.0.0.1:{server.get_host_and_port()[1]}"
        finally:
            server.stop()


def client(service, moto):
    session = boto3.Session(KEY_ID, SECRET, region_name=REGION)
    return closing(session.client(service, endpoint_url=f"http://{moto}", config=Config(proxies={})))
