//! The program's DNS queries and their answers. No query is ever sent on to another resolver.

use std::net::{Ipv4Addr, SocketAddrV4};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

/// Where the program's resolver is.
pub const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 53), 53);
/// A query has one name, of at most 255 bytes, so the size that DNS began with is enough.
pub const MAX_QUERY_BYTES: usize = 512;

/// A packet with exactly one question.
pub struct Query<'a>(Packet<'a>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    Address(Ipv4Addr),
    /// The name has no record of the type that was asked for.
    NoRecord,
    NoSuchHost,
    /// Programs report this as a temporary failure, as they do where there is no resolver at all.
    Failure,
}

impl<'a> Query<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let is_query = |it: &Packet| it.questions.len() == 1 && !it.has_flags(PacketFlag::RESPONSE);
        Packet::parse(bytes).ok().filter(is_query).map(Self)
    }

    /// The host whose IPv4 address is asked for. Loopback has a single IPv6 address, so no host gets one.
    pub fn host(&self) -> Option<String> {
        let question = &self.0.questions[0];
        let labels = question.qname.get_labels().iter();
        let labels: Vec<_> = labels
            .map(|label| String::from_utf8_lossy(label.as_ref()))
            .collect();
        (question.qtype == QTYPE::TYPE(TYPE::A)).then(|| labels.join(".").to_ascii_lowercase())
    }

    pub fn answer(self, resolution: Resolution) -> Option<Vec<u8>> {
        let mut reply = Packet::new_reply(self.0.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions = self.0.questions;
        match resolution {
            Resolution::Address(address) => {
                // Not to be cached, since a session's next call may have another grant.
                let (name, seconds) = (reply.questions[0].qname.clone(), 0);
                let record =
                    ResourceRecord::new(name, CLASS::IN, seconds, RData::A(address.into()));
                reply.answers.push(record);
            }
            Resolution::NoRecord => {}
            Resolution::NoSuchHost => *reply.rcode_mut() = RCODE::NameError,
            Resolution::Failure => *reply.rcode_mut() = RCODE::ServerFailure,
        }
        reply.build_bytes_vec_compressed().ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// As glibc asks for `API.example.com`, but for the record type at the end.
    fn query(record_type: u8) -> Vec<u8> {
        let start = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x03API\x07example\x03com\0\0";
        [start.as_slice(), &[record_type, 0, 1]].concat()
    }

    #[test]
    fn only_a_query_for_an_ipv4_address_names_a_host() {
        let host = |record_type| Query::parse(&query(record_type)).unwrap().host();
        assert_eq!(host(1).as_deref(), Some("api.example.com"));
        assert_eq!((host(16), host(28)), (None, None));
    }

    #[test]
    fn an_answer_repeats_its_question_and_carries_the_resolution() {
        let address = Ipv4Addr::new(127, 64, 0, 1);
        for (resolution, code, records) in [
            (
                Resolution::Address(address),
                RCODE::NoError,
                vec![RData::A(address.into())],
            ),
            (Resolution::NoRecord, RCODE::NoError, vec![]),
            (Resolution::NoSuchHost, RCODE::NameError, vec![]),
            (Resolution::Failure, RCODE::ServerFailure, vec![]),
        ] {
            let bytes = Query::parse(&query(1)).unwrap().answer(resolution).unwrap();
            let reply = Packet::parse(&bytes).unwrap();
            let found: Vec<_> = reply.answers.iter().map(|it| it.rdata.clone()).collect();
            assert_eq!((reply.id(), reply.rcode(), found), (0x1234, code, records));
            assert_eq!(reply.questions[0].qname.to_string(), "API.example.com");
            assert!(Query::parse(&bytes).is_none());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_query_is_dropped_or_answered(changes in prop::collection::vec((0..33_usize, any::<u8>()), 1..4)) {
            let mut bytes = query(1);
            changes.into_iter().for_each(|(index, byte)| bytes[index] = byte);
            if let Some(query) = Query::parse(&bytes) {
                prop_assert!(query.host().is_none_or(|host| host.chars().count() < 255));
                prop_assert_eq!(&query.answer(Resolution::NoSuchHost).unwrap()[..2], &bytes[..2]);
            }
        }
    }
}
