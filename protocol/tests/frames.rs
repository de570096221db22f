//! The decoder reads what a hostile sandbox writes, so it is tried on anything at all.
#![cfg(test)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandglass_protocol::Report;
use sandglass_protocol::frame::{Decoder, Frame, FrameError, VERSION, encode};

const LIMIT: usize = 1024;

fn decode(bytes: &[u8], piece: usize) -> (Vec<Frame<Report>>, Option<FrameError>) {
    let (mut decoder, mut frames) = (Decoder::new(LIMIT), Vec::new());
    for piece in bytes.chunks(piece) {
        decoder.push(piece);
        while let Some(result) = decoder.take().transpose() {
            match result {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}

fn frames() -> impl Strategy<Value = (Vec<Frame<Report>>, Vec<u8>)> {
    let frame = (".{0,20}", prop::collection::vec(any::<u8>(), 0..200));
    prop::collection::vec(frame, 1..6).prop_map(|parts| {
        let frames: Vec<_> = parts
            .into_iter()
            .map(|(name, payload)| Frame {
                message: Report::Removed(name),
                payload,
            })
            .collect();
        let mut bytes = Vec::new();
        frames
            .iter()
            .for_each(|frame| encode(&frame.message, &frame.payload, &mut bytes));
        (frames, bytes)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn frames_survive_any_split((frames, bytes) in frames(), piece in 1..300_usize) {
        prop_assert_eq!(decode(&bytes, piece), (frames, None));
    }

    #[test]
    fn a_cut_stream_never_yields_its_last_frame((frames, bytes) in frames(), cut in 1..9_usize) {
        prop_assert_eq!(&decode(&bytes[..bytes.len() - cut], 64).0, &frames[..frames.len() - 1]);
    }

    #[test]
    fn damage_is_read_the_same_however_it_arrives(
        (_, mut bytes) in frames(), place: prop::sample::Index, byte: u8, piece in 1..300_usize,
    ) {
        *place.get_mut(&mut bytes) = byte;
        prop_assert_eq!(decode(&bytes, piece), decode(&bytes, bytes.len()));
    }
}

#[test]
fn a_huge_or_foreign_frame_is_refused_from_its_header() {
    let huge = [[VERSION].as_slice(), &[0xff; 8]].concat();
    assert_eq!(
        decode(&huge, 1).1,
        Some(FrameError::TooLarge {
            size: 2 * u64::from(u32::MAX),
            limit: LIMIT
        })
    );
    assert_eq!(
        decode(b"panic: oh no", 1).1,
        Some(FrameError::Version(b'p'))
    );
}
