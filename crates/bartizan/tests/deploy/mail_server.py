"""A mail server whose one user is waf:secret. Arguments: PORT smtps|starttls"""

import ssl
import sys
import threading
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import AuthResult


def check(*arguments: Any) -> AuthResult:
    return AuthResult(success=tuple(arguments[-1]) == (b"waf", b"secret"), handled=False)


port, kind = int(sys.argv[1]), sys.argv[2]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("127.0.0.1.pem", "127.0.0.1.key")
Controller(
    Mailbox("box"),
    hostname="127.0.0.1",
    port=port,
    ssl_context=tls if kind == "smtps" else None,
    tls_context=tls if kind == "starttls" else None,
    require_starttls=kind == "starttls",
    auth_require_tls=False,
    authenticator=check,
).start()
threading.Event().wait()
