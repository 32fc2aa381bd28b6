//! Turning bytes into UTF-8, with an error where a decoder would put U+FFFD.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    str::FromStr,
};

use encoding_rs::{Decoder, DecoderResult, UTF_8};
use lakegate_error::{OptionName, text};

use super::{Fingerprint, InputError, decompress::Decompressed};

/// Text that ends inside a character does so in UTF-8 too, so that only its last record is bad.
const CUT_CHARACTER: &[u8] = b"\xef";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        // Python's spellings, which the web's list of labels lacks.
        let label = match label.to_ascii_lowercase().replace('_', "-").as_str() {
            "utf-8-sig" => "utf-8".into(),
            "latin-1" => "latin1".into(),
            "cp936" => "gbk".into(),
            "cp950" => "big5".into(),
            "cp932" => "shift-jis".into(),
            other => other.replace("utf-16-", "utf-16"),
        };
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        found.map(Self).ok_or_else(|| "expected an encoding such as utf-8, gbk, gb18030, big5 or windows-1252".into())
    }
}

/// UTF-8 passes through unchecked, since each thread checks its own chunk.
pub struct Decoded {
    bytes: BufReader<Decompressed>,
    decoder: Option<Decoder>,
    decoded: Cursor<Vec<u8>>,
    ended: bool,
}

impl Decoded {
    /// A byte order mark beats `named`.
    pub fn new(bytes: Decompressed, named: Option<Encoding>) -> io::Result<Self> {
        let mut bytes = BufReader::new(bytes);
        let marked = encoding_rs::Encoding::for_bom(bytes.fill_buf()?);
        let (encoding, mark_length) = marked.unwrap_or((named.map_or(UTF_8, |named| named.0), 0));
        bytes.consume(mark_length);
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        Ok(Self { bytes, decoder, decoded: Cursor::default(), ended: false })
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.bytes.get_ref().fingerprint()
    }
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(decoder) = &mut self.decoder else { return self.bytes.read(buffer) };
        while self.decoded.fill_buf()?.is_empty() && !self.ended {
            let bytes = self.bytes.fill_buf()?;
            self.ended = bytes.is_empty();
            let mut text = String::with_capacity(bytes.len() * 3 + 16);
            let (result, read) = decoder.decode_to_string_without_replacement(bytes, &mut text, self.ended);
            if let DecoderResult::Malformed(..) = result {
                if self.ended {
                    self.decoded = Cursor::new(CUT_CHARACTER.into());
                    break;
                }
                let message = text!(
                    "it is not {encoding} throughout; name its encoding with {option}",
                    encoding = decoder.encoding().name(),
                    option = OptionName::Encoding.any()
                );
                return Err(io::Error::other(InputError::Unreadable(message)));
            }
            self.bytes.consume(read);
            self.decoded = Cursor::new(text.into_bytes());
        }
        self.decoded.read(buffer)
    }
}
