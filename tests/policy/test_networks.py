from ipaddress import IPv4Address, IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.policy.networks import is_public

LOCAL = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.9 100.64.0.1 192.0.0.8 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00::1 ff02::1 ::7f00:1
    ::ffff:100.64.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
    2606:4700::1%eth0 localhost 2130706433
"""


@pytest.mark.parametrize("address", LOCAL.split())
def test_local_and_special_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1", "64:ff9b::5db8:d822"])
def test_a_host_on_the_internet_is_public(address):
    assert is_public(address)


@given(st.integers(0, 2**32 - 1))
def test_an_address_wrapped_in_ipv6_is_judged_as_itself(number):
    wrapped = (0xFFFF << 32 | number, 0x64FF9B << 96 | number, 0x2002 << 112 | number << 80)
    verdicts = {is_public(str(IPv6Address(each))) for each in wrapped}
    assert verdicts == {is_public(str(IPv4Address(number)))}
