//! Reading a stretch of a file as text.

/// How much of a file's start [`Encoding::of`] needs.
pub const SNIFF_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    /// What Excel's "Unicode text" and Windows PowerShell write.
    Utf16 {
        big_endian: bool,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Page {
    pub text: String,
    /// How many of the bytes `text` covers. The next page starts there.
    pub bytes: usize,
    /// Whether some bytes were not valid, and were replaced.
    pub lossy: bool,
}

impl Encoding {
    /// `None` for a file that is not text.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xff, 0xfe, 0, 0, ..] => None,
            [0xff, 0xfe, ..] => Some(Self::Utf16 { big_endian: false }),
            [0xfe, 0xff, ..] => Some(Self::Utf16 { big_endian: true }),
            _ if start.contains(&0) || start.starts_with(b"%PDF-") => None,
            _ => Some(Self::Utf8),
        }
    }

    /// The length of the byte order mark at the start of a file, or 0.
    pub fn mark_bytes(self, start: &[u8]) -> usize {
        let mark = self.encode("\u{feff}".into());
        if start.starts_with(&mark) {
            mark.len()
        } else {
            0
        }
    }

    /// `text`, which is UTF-8, in this encoding.
    pub fn encode(self, text: Vec<u8>) -> Vec<u8> {
        let Self::Utf16 { big_endian } = self else {
            return text;
        };
        let bytes = if big_endian {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        };
        String::from_utf8_lossy(&text)
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    }

    /// The nearest offset, at or before this one, where a code unit starts.
    pub fn align(self, offset: u64) -> u64 {
        if self == Self::Utf8 {
            offset
        } else {
            offset & !1
        }
    }

    /// Unless the file ends here, a character that `bytes` has only the start of is left for the next page.
    pub fn page(self, bytes: &[u8], is_last: bool) -> Page {
        match self {
            Self::Utf8 => {
                let tail = bytes
                    .utf8_chunks()
                    .last()
                    .map_or(&[][..], |chunk| chunk.invalid());
                let bytes = if is_last {
                    bytes
                } else {
                    &bytes[..bytes.len() - tail.len()]
                };
                let text = String::from_utf8_lossy(bytes).into_owned();
                Page {
                    text,
                    bytes: bytes.len(),
                    lossy: str::from_utf8(bytes).is_err(),
                }
            }
            Self::Utf16 { big_endian } => {
                let unit = if big_endian {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                };
                let mut units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
                units.pop_if(|last| !is_last && (0xd800..0xdc00).contains(last));
                let covered = if is_last {
                    bytes.len()
                } else {
                    2 * units.len()
                };
                let lossy = covered % 2 == 1 || String::from_utf16(&units).is_err();
                Page {
                    text: String::from_utf16_lossy(&units),
                    bytes: covered,
                    lossy,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_of_any_size_add_up_to_the_text() {
        let text = "\u{feff}añ月🌧\r\n".repeat(3);
        let utf16 =
            |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        for file in [
            text.as_bytes().to_vec(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            for size in 4..12 {
                let (mut read, mut offset) = (String::new(), 0);
                while offset < file.len() {
                    let end = file.len().min(offset + size);
                    let page = Encoding::of(&file)
                        .unwrap()
                        .page(&file[offset..end], end == file.len());
                    assert!(!page.lossy);
                    read += &page.text;
                    offset += page.bytes;
                }
                assert_eq!(read, text);
            }
        }
    }

    #[test]
    fn other_encodings_are_flagged_and_binaries_are_not_text() {
        let latin1 = Encoding::Utf8.page(b"caf\xe9", true);
        assert_eq!(
            latin1,
            Page {
                text: "caf\u{fffd}".into(),
                bytes: 4,
                lossy: true
            }
        );
        assert_eq!(Encoding::of(b"PK\x03\x04\0\0"), None);
    }
}
