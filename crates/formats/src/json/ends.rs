//! Finding where records end in JSON that is not one record a line, broken records included.

use super::JsonForm;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Scans a stream block by block. For an array it starts after the opening bracket.
#[derive(Debug, Clone)]
pub struct DocumentEnds {
    form: JsonForm,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Inside something at the top level that is not a container.
    in_scalar: bool,
    array_closed: bool,
    at_line_start: bool,
    last_token: u8,
}

impl DocumentEnds {
    pub fn new(form: JsonForm) -> Self {
        Self {
            form,
            depth: 0,
            in_string: false,
            escaped: false,
            in_scalar: false,
            array_closed: false,
            at_line_start: false,
            last_token: 0,
        }
    }

    /// Whether the stream so far is an array that lacks its closing bracket.
    pub fn is_cut_off(&self) -> bool {
        self.form == JsonForm::Array && !self.array_closed
    }

    pub fn last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut last = None;
        while let Some(end) = self.first_end(&bytes[last.unwrap_or(0)..]) {
            last = Some(last.unwrap_or(0) + end);
        }
        last
    }

    /// Consumes `bytes` up to the first record end, and returns the offset just past it.
    pub fn first_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.in_string {
                at += self.string(&bytes[at..]);
                continue;
            }
            let byte = bytes[at];
            if self.ends_before(byte) {
                (self.depth, self.in_scalar) = (0, false);
                return Some(at);
            }
            at += 1;
            self.at_line_start = byte == b'\n';
            if byte.is_ascii_whitespace() || (self.depth == 0 && BYTE_ORDER_MARK.contains(&byte)) {
                continue;
            }
            self.last_token = byte;
            if self.token(byte) {
                return Some(at);
            }
        }
        None
    }

    #[inline]
    fn ends_before(&self, byte: u8) -> bool {
        if self.in_scalar {
            return matches!(byte, b',' | b'\n' | b']' | b'{');
        }
        // No valid JSON has an object here, so the record before it was cut short.
        byte == b'{' && self.at_line_start && self.depth > 0 && !matches!(self.last_token, b'[' | b',' | b':')
    }

    /// Says whether `byte` closes a record.
    #[inline]
    fn token(&mut self, byte: u8) -> bool {
        let between_records = self.depth == 0 && !self.in_scalar;
        match byte {
            b'[' if between_records && self.array_closed => self.array_closed = false,
            b']' if between_records && self.form == JsonForm::Array => self.array_closed = true,
            b'{' | b'[' if !self.in_scalar => self.depth += 1,
            b'}' | b']' if self.depth > 0 => {
                self.depth -= 1;
                return self.depth == 0;
            }
            b',' => {}
            _ => {
                self.in_string = byte == b'"';
                self.in_scalar = self.depth == 0;
            }
        }
        false
    }

    /// Consumes some of a string. A line break ends it, so that one lost quote spoils one record.
    #[inline]
    fn string(&mut self, bytes: &[u8]) -> usize {
        if std::mem::take(&mut self.escaped) && bytes[0] != b'\n' {
            return 1;
        }
        let Some(stop) = memchr::memchr3(b'"', b'\\', b'\n', bytes) else { return bytes.len() };
        self.escaped = bytes[stop] == b'\\';
        self.in_string = self.escaped;
        stop + usize::from(bytes[stop] != b'\n')
    }
}
