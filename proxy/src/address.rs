//! Which IP addresses the proxy may dial.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Clouds' metadata and node services that lie outside the link-local range.
const METADATA_V4: [Ipv4Addr; 3] = [
    Ipv4Addr::new(100, 100, 100, 200), // Alibaba Cloud
    Ipv4Addr::new(168, 63, 129, 16),   // Azure
    Ipv4Addr::new(192, 0, 0, 192),     // Oracle Cloud
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Any rule may reach it. Documentation ranges count as public, since nothing of a cluster's lives there.
    Public,
    /// Only a rule with `allowPrivate` may reach it.
    Private,
    /// No rule may reach it: the proxy's own loopback, the node's link, a metadata service, or no single host.
    Forbidden,
}

impl Scope {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            _ if METADATA_V4.contains(&address) => Self::Forbidden,
            [0 | 127 | 224..=239, ..] | [169, 254, ..] | [255, 255, 255, 255] => Self::Forbidden,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            // Shared, protocol, benchmarking and reserved ranges. Clusters use some of them for Pods.
            [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [240..=255, ..] => {
                Self::Private
            }
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let embedded = |high: u16, low: u16| {
            Self::of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        };
        match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            // A network's own NAT64 prefix.
            [0x64, 0xff9b, 1, _, _, _, high, low] => match embedded(high, low) {
                Self::Forbidden => Self::Forbidden,
                _ => Self::Private,
            },
            // Teredo, and the metadata services of AWS and Google Cloud.
            [0x2001, 0, ..] | [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => {
                Self::Forbidden
            }
            [0x2000..=0x3fff, ..] => Self::Public,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            _ => Self::Forbidden,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_scope(expected: Scope, addresses: &str) {
        for address in addresses.split_whitespace() {
            assert_eq!(Scope::of(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn loopback_link_local_and_metadata_addresses_are_forbidden() {
        assert_scope(
            Scope::Forbidden,
            "0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.1 169.254.169.254 100.100.100.200 168.63.129.16 224.0.0.1
             255.255.255.255 :: ::1 fe80::1 ff02::1 fd00:ec2::254 fd20:ce::254 2001::1",
        );
    }

    #[test]
    fn private_ranges_end_where_they_should() {
        assert_scope(
            Scope::Private,
            "10.0.0.0 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 100.127.255.255 198.19.0.1 240.0.0.1 fd12::1",
        );
        assert_scope(
            Scope::Public,
            "11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 192.0.2.1 203.0.113.1 2001:db8::1",
        );
    }

    #[test]
    fn an_ipv4_address_inside_an_ipv6_address_keeps_its_scope() {
        assert_scope(
            Scope::Forbidden,
            "::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::127.0.0.1 2002:7f00:1::",
        );
        assert_scope(
            Scope::Private,
            "::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::10.0.0.1 2002:c0a8:1::",
        );
        assert_scope(
            Scope::Public,
            "::ffff:203.0.113.1 64:ff9b::203.0.113.1 2002:cb00:7101::",
        );
    }
}
