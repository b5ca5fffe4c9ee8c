//! A line for every request, with secrets masked as in events.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use bartizan_config::AccessLogFormat;
use bartizan_event::{Time, mask, printable_json};
use bartizan_proxy::http::Head;
use bartizan_request::target::split_query;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use prometheus_client::metrics::counter::Counter;
use tracing::warn;

use crate::SetupError;
use crate::line_writer::LineWriter;

/// What would end a target or a quoted field early.
const IN_TARGET: &AsciiSet = &IN_TEXT.add(b' ');
const IN_TEXT: &AsciiSet = &CONTROLS.add(b'"').add(b'\\');

pub struct AccessLog {
    format: AccessLogFormat,
    pub writer: LineWriter,
}

impl AccessLog {
    /// Whether [`open`](Self::open) would succeed. It leaves no file behind.
    pub fn check(path: &Path) -> Result<(), SetupError> {
        let tried = match OpenOptions::new().append(true).open(path) {
            _ if path.as_os_str() == "-" => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path)
                .and_then(|it| tempfile::tempfile_in(it.with_file_name(""))),
            other => other,
        };
        tried.map(drop).map_err(|cause| SetupError::File { path: path.into(), cause })
    }

    /// Appends to the file, or writes to standard output for `-`.
    pub fn open(
        path: &Path,
        format: AccessLogFormat,
        dropped: Counter,
    ) -> Result<Self, SetupError> {
        let file = || OpenOptions::new().append(true).create(true).mode(0o640).open(path);
        let out: Box<dyn Write + Send> = match path.as_os_str() == "-" {
            true => Box::new(io::stdout()),
            false => {
                Box::new(file().map_err(|cause| SetupError::File { path: path.into(), cause })?)
            }
        };
        let path = path.to_owned();
        let failed = move |error| warn!("cannot write the access log {}: {error}", path.display());
        Ok(Self { format, writer: LineWriter::start(out, dropped, failed)? })
    }

    pub fn write(&self, client: IpAddr, head: &Head<'_>, status: u16, bytes: u64) {
        let (time, method, target) = (Time::now(), head.method, masked_address(&head.target));
        let referer = head.header("referer").map(masked_address);
        let agent = head.header("user-agent").map(mask::whole);
        self.writer.send(match self.format {
            AccessLogFormat::Json => printable_json(
                serde_json::json!({
                    "time_iso8601": time,
                    "remote_addr": client,
                    "host": String::from_utf8_lossy(head.host),
                    "request_method": method,
                    "request_uri": target,
                    "status": status,
                    "body_bytes_sent": bytes,
                    "http_referer": referer.unwrap_or_default(),
                    "http_user_agent": agent.unwrap_or_default(),
                })
                .to_string(),
            ),
            AccessLogFormat::Combined => {
                let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
                let time = time.strftime("%d/%b/%Y:%H:%M:%S +0000");
                let agent = utf8_percent_encode(agent.as_deref().unwrap_or("-"), IN_TEXT);
                let referer = referer.as_deref().unwrap_or("-");
                format!(
                    r#"{client} - - [{time}] "{method} {target} {}" {status} {bytes} "{referer}" "{agent}""#,
                    head.version
                )
            }
        });
    }
}

/// Each parameter is masked by itself, so that a long query keeps them all.
fn masked_address(address: &[u8]) -> String {
    let (path, query) = split_query(address);
    let mut masked = mask::loggable_path(path);
    if !query.is_empty() {
        let pairs = Vec::from_iter(query.split(|&byte| byte == b'&').map(mask::whole));
        masked = format!("{masked}?{}", pairs.join("&"));
    }
    utf8_percent_encode(&masked, IN_TARGET).to_string()
}
