"""Which IP addresses a request that a stranger aimed may go to."""

from ipaddress import IPv4Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Special-purpose ranges that some versions of Python count as global.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20")))


def is_public(text: str) -> bool:
    """Return whether it is the address of one host on the internet, and not of a local network."""
    try:
        address = ip_address(text)
    except ValueError:
        return False
    if not isinstance(address, IPv4Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if embedded := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(embedded))
        if address not in _GLOBAL_UNICAST or address.scope_id:
            return False
    is_special = any(address in network for network in _SPECIAL)
    return address.is_global and not (address.is_multicast or is_special)
