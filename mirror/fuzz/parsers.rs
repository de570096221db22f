//! Whatever a sandbox asks for or a mirror answers, nothing panics, and what is accepted is safe to use.
#![no_main]

use sandglass_mirror::properties;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    properties::check_path(&String::from_utf8_lossy(input));
    properties::check_listing(input);
});
