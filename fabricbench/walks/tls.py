"""The keys of a script whose connections are encrypted. It makes them itself."""

from fabricbench.model.scripts import Command
from fabricbench.walks.steps import tool

KEYS = "--private-key=own.key --certificate=own.pem --ca-cert=own.pem"
"""Both ends have the same certificate, which is its own authority."""
KEYS_OF_A_STRANGER = "--private-key=stranger.key --certificate=stranger.pem --ca-cert=own.pem"


def _certifying(name: str) -> Command:
    # An RSA key would take up to a second to find.
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
    return tool(f"openssl req -x509 {key} -subj /CN={name} -out {name}.pem")


CERTIFYING = (_certifying("own"), _certifying("stranger"))
