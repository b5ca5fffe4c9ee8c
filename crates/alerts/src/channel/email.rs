use std::fmt::{self, Display};
use std::net::IpAddr;

use bartizan_policy::config;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use reqwest::Url;

use super::{Failure, host_name};
use crate::notice::Message;

#[derive(Clone)]
pub struct Email {
    host: String,
    port: u16,
    starts_with_tls: bool,
    credentials: Option<Credentials>,
    from: Mailbox,
    to: Vec<Mailbox>,
}

impl Email {
    pub fn new(settings: &config::Email) -> Result<Self, Failure> {
        const SERVER: &str = "write the server as \"smtps://HOST\" or \"smtp://HOST:PORT\", and \
            give `username` and `password` their own keys";
        let url = Url::parse(&settings.server).ok();
        let url =
            url.filter(|url| matches!(url.scheme(), "smtp" | "smtps") && url.username() == "");
        let url = url.ok_or(SERVER)?;
        let starts_with_tls = url.scheme() == "smtps";
        let credentials = match (settings.username.clone(), settings.password.clone()) {
            (Some(username), Some(password)) => Some(Credentials::new(username, password)),
            (None, None) => None,
            _ => return Err("give both `username` and `password`, or neither".into()),
        };
        let mailbox = |text: &String| text.parse().map_err(|_| format!("{text:?} is no address"));
        if settings.to.is_empty() {
            return Err("`to` names nobody".into());
        }
        Ok(Self {
            host: url.host_str().ok_or(SERVER)?.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(if starts_with_tls { 465 } else { 25 }),
            starts_with_tls,
            credentials,
            from: mailbox(&settings.from)?,
            to: settings.to.iter().map(mailbox).collect::<Result<_, _>>()?,
        })
    }

    pub async fn send(&self, message: &Message) -> Result<(), Failure> {
        let mail = lettre::Message::builder().from(self.from.clone()).subject(message.title());
        let mail = self.to.iter().cloned().fold(mail, |mail, to| mail.to(to));
        let body = format!("{}\n\nSent by Bartizan on {}\n", message.text(), host_name());
        let mail = mail.message_id(None).header(ContentType::TEXT_PLAIN).body(body)?;

        let server = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&self.host);
        let mut server = server.port(self.port).tls(self.tls()?);
        if let Some(credentials) = &self.credentials {
            server = server.credentials(credentials.clone());
        }
        server.build().send(mail).await?;
        Ok(())
    }

    /// A password never leaves this machine in the clear.
    fn tls(&self) -> Result<Tls, Failure> {
        let is_local =
            self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let parameters = || TlsParameters::new(self.host.clone());
        Ok(match self.credentials {
            _ if self.starts_with_tls => Tls::Wrapper(parameters()?),
            _ if is_local => Tls::None,
            Some(_) => Tls::Required(parameters()?),
            None => Tls::Opportunistic(parameters()?),
        })
    }
}

impl Display for Email {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "e-mail through {}:{}", self.host, self.port)
    }
}
