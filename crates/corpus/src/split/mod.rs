//! Cuts a file into records, in constant memory.

mod har;
mod http;
mod window;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::batch::Format;
use crate::parse::request_line;
use crate::{Batch, Entry, Error, Fault, input, parse};
use window::Window;

/// An access log, a HAR capture, raw HTTP requests or JSON Lines, as batches in file order.
pub struct Source {
    path: PathBuf,
    window: Window,
    format: Format,
    har: har::Scanner,
}

impl Source {
    /// Opens a plain, gzip or zstd file; `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_with_progress(path, |_| {})
    }

    /// Also tells `advance` of each run of stored bytes that has been read.
    pub fn open_with_progress(
        path: &Path,
        advance: impl FnMut(u64) + Send + 'static,
    ) -> Result<Self, Error> {
        let reader = input::open(path)
            .and_then(|stored| input::decode(Box::new(Counted { stored, advance })))
            .map_err(|error| Error::new(path, error))?;
        let mut window = Window::new(reader);
        let format = recognise(&mut window);
        Ok(Self { path: path.to_owned(), window, format, har: har::Scanner::new(format) })
    }

    /// Whether the file opens with requests or stored rows, as a table or a list of values does not.
    pub(crate) fn holds_requests(&mut self) -> bool {
        self.window.fill(window::READ_SIZE);
        let mut lines = opening_lines(&mut self.window).map(is_readable).peekable();
        let opens_readable = lines.peek() == Some(&true);
        let balance: i32 = lines.map(|readable| if readable { 1 } else { -1 }).sum();
        self.format != Format::Lines || balance > 0 || (balance == 0 && opens_readable)
    }

    /// The whole text, for the formats that are not streamed.
    pub(crate) fn into_text(mut self) -> Result<String, Error> {
        let text = String::from_utf8_lossy(self.window.fill(usize::MAX)).into_owned();
        self.failure().map_or(Ok(text), Err)
    }

    fn failure(&mut self) -> Option<Error> {
        let error = self.window.take_error()?;
        Some(Error::new(&self.path, format!("cannot be read to its end: {error}")))
    }
}

impl Iterator for Source {
    type Item = Result<Batch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batch = Batch::new(self.format);
        // A batch ends when the bytes at hand do, so that a live pipe is answered at once.
        while !batch.is_full()
            && (batch.is_empty() || !self.window.bytes().is_empty())
            && !self.window.fill(1).is_empty()
        {
            match self.format {
                Format::Lines => {
                    cut_lines(&mut self.window, &mut batch);
                    if !batch.is_empty() {
                        break;
                    }
                }
                Format::Http => http::cut(&mut self.window, &mut batch),
                Format::Har | Format::Array => self.har.cut(&mut self.window, &mut batch),
            }
        }
        if batch.is_empty() {
            self.har.finish(&mut batch);
        }
        if batch.is_empty() { self.failure().map(Err) } else { Some(Ok(batch)) }
    }
}

fn recognise(window: &mut Window) -> Format {
    const HAR: &[u8] = br#"{"log":{"#;
    let opening = window.fill(64).iter().filter(|byte| !byte.is_ascii_whitespace());
    if opening.take(HAR.len()).eq(HAR) {
        return Format::Har;
    }
    if parse::opens_array(window.bytes()) {
        return Format::Array;
    }
    window.adopt_line_ending();
    let first_known =
        opening_lines(window).find(|line| request_line::is_whole(line) || is_readable(line));
    if first_known.is_some_and(request_line::is_whole) { Format::Http } else { Format::Lines }
}

/// The first few whole lines at hand that are not blank.
fn opening_lines(window: &mut Window) -> impl Iterator<Item = &[u8]> {
    let first_end = window.line_end(0).unwrap_or(0);
    let end = memchr::memrchr(b'\n', window.bytes()).map_or(first_end, |last| last + 1);
    let end = if window.has_ended() { window.bytes().len() } else { end };
    let lines = window.bytes()[..end].split(|&byte| byte == b'\n');
    lines.filter(|line| !line.trim_ascii().is_empty()).take(20)
}

fn is_readable(line: &[u8]) -> bool {
    parse::record(Format::Lines, line, &mut Entry::default()).is_ok()
}

/// Moves the whole lines at hand into `batch`, in one copy.
fn cut_lines(window: &mut Window, batch: &mut Batch) {
    let mut line = window.line();
    let Some(first_end) = window.line_end(0) else {
        batch.mark(line, Err(Fault::TooLong));
        return window.skip_line();
    };
    let near = &window.bytes()[..window.bytes().len().min(window::READ_SIZE)];
    let length = memchr::memrchr(b'\n', near).map_or(first_end, |last| last + 1);
    let lines = &window.bytes()[..length];
    let base = batch.bytes.len();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', lines).chain([length]) {
        let text = lines[start..end].strip_suffix(b"\r").unwrap_or(&lines[start..end]);
        if !text.trim_ascii_start().is_empty() {
            batch.mark(line, Ok(base + start..base + start + text.len()));
        }
        (start, line) = (end + 1, line + 1);
    }
    if !batch.is_empty() {
        batch.bytes.extend_from_slice(lines);
    }
    window.consume(length);
}

struct Counted<F> {
    stored: input::Reader,
    advance: F,
}

impl<F: FnMut(u64)> Read for Counted<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stored.read(buffer).inspect(|&count| (self.advance)(count as u64))
    }
}
