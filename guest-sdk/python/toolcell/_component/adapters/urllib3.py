"""Sends the requests of urllib3, and so of `requests`, through the host."""

from typing import Any

from ..exchange import ExchangeError
from .http_client import HostSocket, os_error
from .refusals import check_authorities, check_verify, no_client_certificates, no_own_authorities


def adapt(module: Any) -> None:
    def connect(connection: Any) -> None:
        def translate(error: ExchangeError) -> Exception:
            # `Retry` repeats any method after this error, so it is only for requests that never left.
            if error.cause in ("denied", "unknown host", "unreachable"):
                return module.NewConnectionError(connection, str(error))  # type: ignore[no-any-return]
            return os_error(error)

        if getattr(connection, "cert_file", None):
            no_client_certificates()
        is_secure = connection.is_verified = isinstance(connection, module.HTTPSConnection)
        if is_secure:
            check_authorities(connection.ca_certs, connection.ca_cert_dir, data=connection.ca_cert_data)
            if connection.assert_fingerprint:
                no_own_authorities("assert_fingerprint")
        # This socket sends when the reply is asked for, by when urllib3 has set the timeout for reading.
        connection.sock = HostSocket(connection, "https" if is_secure else "http", translate)

    module.HTTPConnection.connect = module.HTTPSConnection.connect = connect


def adapt_requests(module: Any) -> None:
    def cert_verify(adapter: object, conn: object, url: str, verify: object, cert: object) -> None:
        """The original looks for a file of authorities, of which the host has its own."""
        if cert:
            no_client_certificates()
        if url.lower().startswith("https:"):
            check_verify(verify)

    module.HTTPAdapter.cert_verify = cert_verify
