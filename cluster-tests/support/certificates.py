"""A certificate authority for one test run, made with the openssl program."""

import ssl
from pathlib import Path
from typing import Optional

from .processes import output_of

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]


class Authority:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.certificate, self._key = self._make(
            "authority", ["-nodes", "-addext", "keyUsage=critical,keyCertSign"])

    def issue(self, name: str, passphrase: Optional[str] = None) -> tuple[Path, Path]:
        """A certificate for localhost, and its key."""
        return self._make(name, [
            *(["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]),
            "-CA", str(self.certificate), "-CAkey", str(self._key),
            "-addext", "basicConstraints=CA:FALSE",
            "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"])

    def directives(self, name: str = "node") -> dict[str, Path]:
        """For a node with a certificate of this authority."""
        certificate, key = self.issue(name)
        return {"tls_cert_file": certificate, "tls_key_file": key,
                "tls_ca_cert_file": self.certificate}

    def client_context(self, identity: Optional[tuple[Path, Path]]) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.certificate)
        if identity is not None:
            context.load_cert_chain(*identity)
        return context

    def _make(self, name: str, options: list[str]) -> tuple[Path, Path]:
        certificate, key = self.directory / f"{name}.crt", self.directory / f"{name}.key"
        if not certificate.exists():
            output_of("openssl", "req", "-x509", *NEW_KEY, "-days", "2", "-subj", f"/CN={name}",
                      "-out", certificate, "-keyout", key, *options)
        return certificate, key
