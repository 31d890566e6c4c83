"""Keep a page from steering the agent into the user's own network.

A name is looked up once, and the request goes to the very addresses that were checked. Its owner
could otherwise give a public answer to the check and a private one to the request.
"""

import ipaddress
import socket
from collections.abc import Collection

from agentscratch._runtime.failures import ToolError


def resolve(host: str) -> list[str]:
    "The addresses that `host` stands for."
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError(f"Cannot find the host {host}. Check the URL and the network.") from None
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


# IPv6 addresses that stand for the IPv4 address in their last four bytes.
WRAPPERS = [ipaddress.ip_network(block) for block in ("::ffff:0:0/96", "64:ff9b::/96")]


def is_public(address: str) -> bool:
    "Is this the address of one machine on the public internet?"
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in block for block in WRAPPERS):
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip not in ipaddress.ip_network("2000::/3") or ip.sixtofour or ip.teredo:
            return False
    return ip.is_global and not ip.is_multicast and ip not in ipaddress.ip_network("192.0.0.0/24")


def allowed_addresses(host: str, port: int, allow_private: bool | Collection[str]) -> list[str]:
    "The addresses of `host`, if we may connect to them."
    name = f"[{host}]" if ":" in host else host
    allowed = allow_private
    if not isinstance(allow_private, bool):
        allowed = any(entry.lower() in (name, f"{name}:{port}") for entry in allow_private)
    addresses = resolve(host)
    if not (allowed or all(map(is_public, addresses))):
        raise ToolError(f"Refused: {host} is not a public address. Only the user can allow it.")
    return addresses
