//! A stream of unknown length in a tar archive. tar wants each entry's size first, so the stream becomes a row of
//! entries: `NAME.000001`, `NAME.000002` and so on.

use crate::artifacts::checksum::hex;
use crate::config::pattern;
use sha2::{Digest, Sha256};
use std::io::{self, Read, Write};
use std::iter::Peekable;
use tar::{Builder, Entries, Entry, Header};

const PIECE_BYTES: usize = 8 * 1024 * 1024;

pub fn append(
    archive: &mut Builder<impl Write>,
    name: &str,
    bytes: u64,
    data: impl Read,
) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_size(bytes);
    header.set_mode(0o600);
    header.set_mtime(
        std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs(),
    );
    archive.append_data(&mut header, name, data)
}

pub struct PieceWriter<'a, W: Write> {
    archive: &'a mut Builder<W>,
    name: String,
    piece: Vec<u8>,
    pieces: u64,
    bytes: u64,
    hasher: Sha256,
}

impl<'a, W: Write> PieceWriter<'a, W> {
    pub fn new(archive: &'a mut Builder<W>, name: &str) -> Self {
        PieceWriter {
            archive,
            name: name.to_owned(),
            piece: Vec::with_capacity(PIECE_BYTES),
            pieces: 0,
            bytes: 0,
            hasher: Sha256::new(),
        }
    }

    fn end_piece(&mut self) -> io::Result<()> {
        let bytes = self.piece.len() as u64;
        self.pieces += 1;
        self.bytes += bytes;
        self.hasher.update(&self.piece);
        append(
            self.archive,
            &format!("{}.{:06}", self.name, self.pieces),
            bytes,
            &self.piece[..],
        )?;
        self.piece.clear();
        Ok(())
    }

    /// Returns the stream's length and its SHA-256.
    pub fn finish(mut self) -> io::Result<(u64, String)> {
        self.end_piece()?;
        Ok((self.bytes, hex(&self.hasher.finalize())))
    }
}

impl<W: Write> Write for PieceWriter<'_, W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE_BYTES {
            self.end_piece()?;
        }
        let taken = data.len().min(PIECE_BYTES - self.piece.len());
        self.piece.extend_from_slice(&data[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One stream of an archive: a row of pieces, or a plain entry.
pub struct PieceReader<'a, 'tar, R: Read> {
    pub name: String,
    piece: Entry<'tar, R>,
    rest: &'a mut Peekable<Entries<'tar, R>>,
}

fn stream_of(entry: &Entry<impl Read>) -> String {
    let path = entry.path_bytes();
    pattern!(r"\.[0-9]{6,}$")
        .replace(&String::from_utf8_lossy(&path), "")
        .into_owned()
}

impl<'a, 'tar, R: Read> PieceReader<'a, 'tar, R> {
    /// The one before it must have been read to its end.
    pub fn next_in(rest: &'a mut Peekable<Entries<'tar, R>>) -> io::Result<Option<Self>> {
        let Some(piece) = rest.next().transpose()? else {
            return Ok(None);
        };
        Ok(Some(PieceReader {
            name: stream_of(&piece),
            piece,
            rest,
        }))
    }
}

impl<R: Read> Read for PieceReader<'_, '_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.piece.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let belongs = |next: &io::Result<Entry<R>>| {
                next.as_ref()
                    .map_or(true, |next| stream_of(next) == self.name)
            };
            match self.rest.next_if(belongs) {
                Some(next) => self.piece = next?,
                None => return Ok(0),
            }
        }
    }
}
