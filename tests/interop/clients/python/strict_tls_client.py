"""Fetches URLs with the strict X.509 checks that Python makes by default from 3.13 on."""

import ssl
from urllib.request import urlopen

from contract import report, requests

context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT

for request in requests():
    with urlopen(request["url"], context=context) as response:
        report(status=response.status, body=response.read().decode())
