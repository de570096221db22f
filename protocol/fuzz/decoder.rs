//! Whatever a sandbox writes, the decoder does not panic, and what it accepts survives a round trip.
#![no_main]

use sandglass_protocol::Report;
use sandglass_protocol::frame::{Decoder, Frame, MAX_REPORT_BYTES, encode};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((piece, bytes)) = input.split_first() else {
        return;
    };
    let mut decoder = Decoder::new(MAX_REPORT_BYTES);
    for piece in bytes.chunks(usize::from(*piece) + 1) {
        decoder.push(piece);
        while let Some(decoded) = decoder.take().transpose() {
            let Ok(frame) = decoded else { return };
            assert_round_trip(frame);
        }
    }
});

fn assert_round_trip(frame: Frame<Report>) {
    let (mut bytes, mut decoder) = (Vec::new(), Decoder::new(usize::MAX));
    encode(&frame.message, &frame.payload, &mut bytes);
    decoder.push(&bytes);
    assert_eq!(decoder.take(), Ok(Some(frame)));
}
