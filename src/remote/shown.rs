//! What a user's own command prints, between the frames `show` and `close`. It is never decoded or logged.

/// Collects lines behind their host's name, so that many can be printed at once.
pub struct ShownOutput {
    prefix: String,
    lines: Vec<u8>,
    /// A frame starts with a line end of its own, so a blank line counts only once more output follows.
    holds_blank_line: bool,
}

impl ShownOutput {
    pub fn new(host: &str) -> ShownOutput {
        ShownOutput {
            prefix: format!("{host}: "),
            lines: Vec::new(),
            holds_blank_line: false,
        }
    }

    pub fn add(&mut self, line: &[u8]) {
        if self.holds_blank_line {
            self.push(b"");
        }
        self.holds_blank_line = line.is_empty();
        if !line.is_empty() {
            self.push(line);
        }
    }

    fn push(&mut self, line: &[u8]) {
        self.lines.extend_from_slice(self.prefix.as_bytes());
        self.lines.extend_from_slice(line);
        self.lines.push(b'\n');
    }

    /// The lines that have come since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_and_line_is_kept_and_none_is_added() {
        let cases: [(&[u8], &[u8]); 5] = [
            (b"", b""),
            (b"\n", b"w1: \n"),
            (b"no end", b"w1: no end\n"),
            (b"a\n\n\nb\n\n", b"w1: a\nw1: \nw1: \nw1: b\nw1: \n"),
            (b"caf\xe9 \0\r\n", b"w1: caf\xe9 \0\r\n"),
        ];
        for (printed, expected) in cases {
            let mut shown = ShownOutput::new("w1");
            for line in printed.split(|byte| *byte == b'\n') {
                shown.add(line);
            }
            assert_eq!(shown.take(), expected);
        }
    }
}
