"""Stands in for the native module `_ssl`, so that `ssl` can be imported and a context can be made.

The host makes and verifies each secure connection, so a context's settings are only stored. Authorities of its
own are refused, since the host would accept servers that they do not.
"""

from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from .refusals import check_authorities, no_client_certificates, no_sockets

# The values are OpenSSL's.
_CONSTANTS = {
    "CERT_NONE": 0,
    "CERT_OPTIONAL": 1,
    "CERT_REQUIRED": 2,
    "PROTOCOL_TLS": 2,
    "PROTOCOL_TLSv1": 3,
    "PROTOCOL_TLSv1_1": 4,
    "PROTOCOL_TLSv1_2": 5,
    "PROTOCOL_TLS_CLIENT": 16,
    "PROTOCOL_TLS_SERVER": 17,
    "PROTO_MINIMUM_SUPPORTED": -2,
    "PROTO_MAXIMUM_SUPPORTED": -1,
    "PROTO_SSLv3": 768,
    "PROTO_TLSv1": 769,
    "PROTO_TLSv1_1": 770,
    "PROTO_TLSv1_2": 771,
    "PROTO_TLSv1_3": 772,
    "OP_ALL": 0x80000050,
    "OP_NO_TICKET": 1 << 14,
    "OP_NO_COMPRESSION": 1 << 17,
    "OP_NO_SSLv2": 0,
    "OP_NO_SSLv3": 1 << 25,
    "OP_NO_TLSv1": 1 << 26,
    "OP_NO_TLSv1_1": 1 << 28,
    "VERIFY_DEFAULT": 0,
    "VERIFY_X509_STRICT": 1 << 5,
    "VERIFY_X509_PARTIAL_CHAIN": 1 << 19,
    "SSL_ERROR_EOF": 8,
    "ALERT_DESCRIPTION_CLOSE_NOTIFY": 0,
    "HOSTFLAG_NEVER_CHECK_SUBJECT": 1 << 5,
    "OPENSSL_VERSION": "OpenSSL 3.0.0 (a stand-in; the host does TLS)",
    "_DEFAULT_CIPHERS": "",
    "OPENSSL_VERSION_NUMBER": 3 << 28,
    "OPENSSL_VERSION_INFO": (3, 0, 0, 0, 0),
    "_OPENSSL_API_VERSION": (3, 0, 0, 0, 0),
    **{f"HAS_{it}": True for it in ("SNI", "ECDH", "ALPN", "TLSv1_2", "TLSv1_3")},
    **{f"HAS_{it}": False for it in ("NPN", "SSLv2", "SSLv3", "TLSv1", "TLSv1_1", "PSK", "PHA")},
}
_ERRORS = ("ZeroReturn", "WantRead", "WantWrite", "Syscall", "EOF", "CertVerification")
_SETTINGS = {
    "options": 0,
    "verify_flags": 0,
    "verify_mode": 2,
    "check_hostname": True,
    "_host_flags": 0,
    "minimum_version": -2,
    "maximum_version": -1,
    "post_handshake_auth": None,
    "_msg_callback": None,
}


class SSLError(OSError):
    pass


class _Context:
    # `ssl.SSLContext` wraps these in properties, which need descriptors to call.
    __slots__ = (*_SETTINGS, "protocol")

    def __new__(cls, protocol: int) -> Any:
        context = super().__new__(cls)
        for name, value in (_SETTINGS | {"protocol": protocol}).items():
            getattr(_Context, name).__set__(context, value)
        return context

    def _leave_to_host(self, *_: object, **__: object) -> None:
        pass

    def load_verify_locations(
        self, cafile: object = None, capath: object = None, cadata: object = None
    ) -> None:
        check_authorities(cafile, capath, data=cadata)

    set_default_verify_paths = set_ciphers = _set_alpn_protocols = _leave_to_host
    load_cert_chain = staticmethod(no_client_certificates)
    _wrap_socket = _wrap_bio = staticmethod(no_sockets)


def _missing(*_: object, **__: object) -> NoReturn:
    raise SSLError("a plugin has no OpenSSL; the host makes its secure connections")


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        members: dict[str, Any] = {
            **_CONSTANTS,
            **{f"SSL{it}Error": type(f"SSL{it}Error", (SSLError,), {}) for it in _ERRORS},
            **dict.fromkeys(["nid2obj", "RAND_status", "RAND_add", "RAND_bytes"], _missing),
            **{it: type(it, (), {}) for it in ("MemoryBIO", "SSLSession")},
            "SSLError": SSLError,
            "_SSLContext": _Context,
            "txt2obj": lambda oid, name=False: (0, oid, oid, oid),
            "get_default_verify_paths": lambda: ("SSL_CERT_FILE", "", "SSL_CERT_DIR", ""),
        }
        vars(module).update(members)


SPEC = ModuleSpec("_ssl", _Loader())  # type: ignore[arg-type]
